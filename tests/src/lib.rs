//! Black-box tests of the built FlowLink binaries.
