# Runs as root of an installed Debian system, with no network. It adds the packages in
# /inputs/scripted, and then those in /inputs/plain.
export DEBIAN_FRONTEND=noninteractive
shopt -s nullglob

for group in scripted plain; do
    debs=(/inputs/"$group"/*.deb)
    if ((${#debs[@]})); then
        # A user namespace with one user has no `_apt` to change to.
        apt-get install --yes --no-install-recommends --no-remove \
            -o APT::Sandbox::User=root -o Dpkg::Use-Pty=0 "${debs[@]}"
    fi
done

rm -rf /usr/share/doc/* /usr/share/info/* /usr/share/locale/*/ /var/cache/apt/*.bin /tmp/*
# Logs, backups and these caches would show when, and in how many goes, the packages came.
find /var/log -type f -delete
rm -f /var/lib/dpkg/*-old /var/cache/debconf/*-old
rm -f /var/cache/ldconfig/aux-cache /var/cache/fontconfig/*.cache-*
