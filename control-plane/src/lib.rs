//! The FlowLink control plane and operator commands.
