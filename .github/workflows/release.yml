name: release
on:
  push:
    tags: ["v*.*.*"]
permissions: {}
jobs:
  image:
    runs-on: ubuntu-latest
    permissions: {contents: read, packages: write}
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - run: docker build -t goldgate .
      - name: Smoke-test the image on the example
        run: |
          docker run --rm -v "$PWD/examples/assistant:/work" -w /work -e PYTHONPATH=/app \
            --entrypoint /opt/goldgate/bin/python goldgate -m eval_core run --record
          # Outside a workflow, the real entry point must load and then refuse.
          status=0
          docker run --rm goldgate || status=$?
          test "$status" = 2
      - name: Publish it
        env:
          TOKEN: ${{ github.token }}
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME"
          docker login ghcr.io -u "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker tag goldgate "$image"
          docker push "$image"
