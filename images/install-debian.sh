# Runs as root of a Debian system, with no network. /inputs/first holds the packages of the system,
# which is so far only unpacked. /inputs/rest holds those to add.
export DEBIAN_FRONTEND=noninteractive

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
dpkg --force-depends --unpack /inputs/first/*.deb
rm /usr/bin/awk
dpkg --force-depends --configure mawk
dpkg --force-depends --configure --pending

# apt would first hash each package in several ways, though cudabox has checked them all.
dpkg --force-depends --unpack /inputs/rest/*.deb
dpkg --configure --pending
# With nothing to install, apt checks every dependency, and makes its own folders.
# A user namespace with one user has no `_apt` to change to.
apt-get install -o APT::Sandbox::User=root
touch /var/lib/apt/extended_states

rm -rf /usr/share/doc/* /usr/share/info/* /usr/share/locale/*/ /var/cache/apt/*.bin /tmp/*
mkdir -p /usr/local/cuda /home/cudabox /work
