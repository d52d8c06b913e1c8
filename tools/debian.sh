# shellcheck shell=bash

# unpack_debian DIRECTORY PACKAGE...: Debian 13's packages and all that they need, from this machine's Debian mirror.
unpack_debian() {
  local target=$1 work mirror options package
  work=$(mktemp -d)
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$work/sources.list"
  mkdir -p "$work"/{lists,archives}/partial "$target"
  : >"$work/status"
  options=(
    -qq -o "Dir::State::lists=$work/lists" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
    -o "Dir::Etc::sourcelist=$work/sources.list" -o Dir::Etc::sourceparts=- -o Debug::NoLocking=true
    -o "APT::Sandbox::User=$(id -un)"
  )
  apt-get "${options[@]}" update
  apt-get "${options[@]}" install --yes --download-only --no-install-recommends "${@:2}"
  for package in "$work"/archives/*.deb; do
    dpkg-deb --extract "$package" "$target"
  done
  rm -rf "$work"
}
