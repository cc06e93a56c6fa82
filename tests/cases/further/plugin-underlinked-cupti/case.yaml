summary: "A plug-in calls CUPTI but is not linked with it, so dlopen fails."
phase: load
kinds: [link-flags]
toolchain: {cuda: '13.2', components: [cupti]}
