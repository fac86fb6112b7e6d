ARG BASE_IMAGE=python:3.12-slim-bookworm
FROM ${BASE_IMAGE}

# The runner mounts the checkout, its command files and the Docker socket below /github and /run.
# The project's code runs as a user who can enter neither.
RUN /usr/sbin/useradd --uid 60321 --user-group --no-create-home --no-log-init goldgate-agent \
    && install -d -m 700 /github /run

COPY requirements.txt /app/
RUN python -m venv --without-pip /opt/goldgate \
    && python -m pip --python /opt/goldgate/bin/python install --no-cache-dir -r /app/requirements.txt

COPY entrypoint.py /app/
COPY eval_core /app/eval_core
RUN python -m compileall -q /app && chmod -R a+rX /app

ENTRYPOINT ["/opt/goldgate/bin/python", "-I", "/app/entrypoint.py"]
