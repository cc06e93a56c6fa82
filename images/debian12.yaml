# A slim base system: Debian's essential packages, these, and what they depend on.
suite: bookworm
packages: [apt, mawk, usr-is-merged, g++, make]

# The archive's index must be signed by one of these keys.
keys:
  - B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8  # Debian Archive Automatic Signing Key (12/bookworm)
  - 4D64FEC119C2029067D6E791F8D2585B8783D481  # Debian Stable Release Key (12/bookworm)
