summary: "The source includes cuRAND's device header, and the toolkit was installed without cuRAND."
phase: compile
kinds: [toolkit, environment]
toolchain: {cuda: '12.9'}
