package contract

// Version is the release that a program was built from. The linker sets it.
var Version = "dev"
