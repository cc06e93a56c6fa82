summary: "A device library is compiled for sm_90 only, and the program that calls it is built for sm_80."
phase: link
kinds: [architecture, link-flags]
toolchain: {cuda: '12.9'}
