# Runs as root of a Debian system, with no network. /inputs/first holds the packages of a system
# that is so far only unpacked, if it is; /inputs/rest holds those to add.
export DEBIAN_FRONTEND=noninteractive
shopt -s nullglob
first=(/inputs/first/*.deb)
rest=(/inputs/rest/*.deb)

if ((${#first[@]})); then
    cat >/etc/dpkg/dpkg.cfg.d/cudabox <<END
force-unsafe-io
path-exclude=/usr/share/doc/*
path-exclude=/usr/share/info/*
path-exclude=/usr/share/locale/*/*
END
    # Packages must start no service.
    printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
    chmod +x /usr/sbin/policy-rc.d
    touch /var/lib/dpkg/status /etc/hosts /etc/resolv.conf

    # Other packages' scripts count on awk, users and groups before anything is configured.
    ln -s mawk /usr/bin/awk
    dpkg --force-depends --install /inputs/first/base-passwd_*.deb
    dpkg --force-depends --install /inputs/first/base-files_*.deb
    dpkg --force-depends --unpack "${first[@]}"
    rm /usr/bin/awk
    dpkg --force-depends --configure mawk
    dpkg --force-depends --configure --pending
fi

if ((${#rest[@]})); then
    # A user namespace with one user has no `_apt` to change to.
    apt-get install --yes --no-install-recommends --no-remove \
        -o APT::Sandbox::User=root -o Dpkg::Use-Pty=0 "${rest[@]}"
fi

rm -rf /usr/share/doc/* /usr/share/info/* /usr/share/locale/*/ /var/cache/apt/*.bin /tmp/*
mkdir -p /usr/local/cuda /home/cudabox /work
