# Runs as root of a container image, with the network. Each line of /inputs/wanted is a package's
# name, or its name and version. It reports every file that it installs, for the lock.
. /inputs/environment
export DEBIAN_FRONTEND=noninteractive
shopt -s nullglob globstar
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

report() {
    echo "cudabox installs $2 ${1##*/} $(sha256sum <"$1" | cut -d' ' -f1) $(stat -c %s "$1")"
}

if command -v apt-get >/dev/null; then
    mapfile -t wanted < <(tr ' ' = </inputs/wanted)
    mkdir -p "$scratch"/{lists,archives}/partial
    # A user namespace with one user has no `_apt` to change to.
    apt=(apt-get --quiet -o APT::Sandbox::User=root -o Dpkg::Use-Pty=0 -o Acquire::Retries=3
        -o Dir::State::Lists="$scratch/lists" -o Dir::Cache::Archives="$scratch/archives"
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= -o APT::Cmd::Pattern-Only=true)
    [ -f /inputs/ca.pem ] && apt+=(-o Acquire::https::CaInfo=/inputs/ca.pem)
    install=(install --yes --no-install-recommends --no-remove "${wanted[@]}")
    # One dead repository need not matter to these packages.
    "${apt[@]}" update || true
    "${apt[@]}" "${install[@]}" --download-only
    for file in "$scratch"/archives/*.deb; do
        report "$file" "$(dpkg-deb --show --showformat='${Package} ${Version}' "$file")"
    done
    "${apt[@]}" "${install[@]}"
elif dnf=$(command -v dnf || command -v yum); then
    mapfile -t wanted < <(tr ' ' - </inputs/wanted)
    options=(--setopt=cachedir="$scratch" --setopt=keepcache=1 --setopt=install_weak_deps=0
        --setopt=skip_missing_names_on_install=0 --setopt=tsflags=nodocs)
    [ -f /inputs/ca.pem ] && options+=(--setopt=sslcacert=/inputs/ca.pem)
    "$dnf" install --assumeyes "${options[@]}" "${wanted[@]}"
    for file in "$scratch"/**/*.rpm; do
        report "$file" "$(rpm --query --nosignature --package --queryformat '%{NAME} %{EVR}' "$file")"
    done
else
    echo "Error: the image has neither apt-get nor dnf"
    exit 1
fi
