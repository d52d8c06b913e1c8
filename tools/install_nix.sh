#!/usr/bin/env bash
# Unpacks Debian 13's Nix into .tools/ without touching the system. The store is kept there too.
set -euo pipefail
tools=$1
prefix=$tools/nix
# shellcheck source=debian.sh
source "$(dirname "$0")/debian.sh"

unpack_debian "$prefix" 'nix-bin=2.26.*' bash-static
libraries=$prefix/usr/lib/x86_64-linux-gnu
# Nix cannot be started through ld.so, so its own binary is pointed at the glibc that it came with.
"$tools/conda/bin/patchelf" --set-interpreter "$libraries/ld-linux-x86-64.so.2" \
  --force-rpath --set-rpath "$libraries:$prefix/usr/lib" "$prefix/usr/bin/nix"

echo '{"flakes": [], "version": 2}' >"$prefix/registry.json"
cat >"$prefix/nix.conf" <<END
experimental-features = nix-command flakes
store = $tools/nix-store
substituters =
flake-registry = $prefix/registry.json
build-users-group =
max-jobs = auto
sandbox = true
sandbox-fallback = false
sandbox-paths = /bin/sh=$prefix/usr/bin/bash-static
END

for name in nix-prefetch-url nix-store nix-shell nix-build nix; do
  # Nix has no list of allowed hosts, so all but loopback is sent to a proxy that is not there.
  cat >"$tools/bin/$name" <<END
#!/usr/bin/env bash
export NIX_CONF_DIR=${prefix@Q} NIX_USER_CONF_FILES=/dev/null
export http_proxy=http://127.0.0.1:9 https_proxy=http://127.0.0.1:9 no_proxy=127.0.0.1,localhost
exec -a $name ${prefix@Q}/usr/bin/nix "\$@"
END
  chmod +x "$tools/bin/$name"
done
