//! The Flowstate WorkflowService.
