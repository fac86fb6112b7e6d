#!/bin/sh
# Makes $1 a Debian root with Python and the image's wheels. It stands in for the base image where no registry is in reach.
set -eu
root=$1
if [ ! -x "$root/usr/bin/python" ]; then
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Codename: bookworm' | head -1)
  debootstrap --variant=minbase --include=python3,python3-pip,python3-venv,python-is-python3,ca-certificates \
    bookworm "$root" "$mirror"
  rm -rf "$root"/var/cache/apt/archives/*.deb "$root"/var/lib/apt/lists/*
fi
python3 -m pip download -q -d "$root/wheels" --only-binary :all: --python-version 3.11 -r requirements.txt
# For the projects that the tests install.
python3 -m pip download -q -d "$root/wheels" --only-binary :all: --python-version 3.11 poetry hatch-vcs editables
printf '[global]\nno-index = true\nfind-links = /wheels\n' > "$root/etc/pip.conf"
