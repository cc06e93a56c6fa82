# A slim base system: Debian's essential packages, these, and what they depend on.
suite: trixie
packages: [apt, mawk, g++, make]

# The archive's index must be signed by one of these keys.
keys:
  - 04B54C3CDCA79751B16BC6B5225629DF75B188BD  # Debian Archive Automatic Signing Key (13/trixie)
  - 41587F7DB8C774BCCF131416762F67A0B2C39DE4  # Debian Stable Release Key (13/trixie)
