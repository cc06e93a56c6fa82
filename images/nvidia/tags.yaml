# The devel tags of nvidia/cuda that are known to have been published, from the lists in NVIDIA's
# container-images/cuda repository (to 13.1.0) and from public Dockerfiles. A registry's own list
# goes first; this one serves where a registry gives none.
releases: [
  11.0.3, 11.1.1, 11.2.2, 11.3.1, 11.4.3, 11.5.2, 11.6.2, 11.7.1, 11.8.0,
  12.0.0, 12.0.1, 12.1.0, 12.1.1, 12.2.0, 12.2.2, 12.3.0, 12.3.1, 12.3.2, 12.4.0, 12.4.1,
  12.5.0, 12.5.1, 12.6.0, 12.6.1, 12.6.2, 12.6.3, 12.8.0, 12.8.1, 12.9.0, 12.9.1,
  13.0.0, 13.0.1, 13.0.2, 13.0.3, 13.1.0, 13.1.1, 13.1.2, 13.2.0, 13.2.1, 13.3.0, 13.3.1,
  13.4.2, 13.5.0,
]

# In order of preference, among those that have all of a matrix's versions.
systems:
  ubuntu22.04: ">=11.7.1"
  ubuntu24.04: ">=12.5.1"
  ubuntu20.04: "<=12.9.1"
  rockylinux8: "<=13.1.0,!=13.0.3"
  ubi8: "<=13.1.0,!=13.0.3"
  rockylinux9: ">=12.0.1,<=13.1.0,!=13.0.3"
  ubi9: ">=12.0.1,<=13.1.0,!=13.0.3"
  ubuntu18.04: "<=12.1.0"
  ubuntu16.04: "<=11.3.1"
  centos7: "<=12.4.0"
  ubi7: "<=12.4.0"
  oraclelinux8: ">=12.8,<=13.1.0,!=13.0.3"
  oraclelinux9: ">=12.8,<=13.1.0,!=13.0.3"
  amzn2023: ">=12.6,<=13.1.0,!=13.0.3"
