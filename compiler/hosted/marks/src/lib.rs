//! A pointer cast or a placement `new` leaves no trace in LLVM IR, and an integer has no sign there. This crate's
//! consumer of Clang's tree wraps such operands in calls that return their argument. `typeart-hosted` reads the calls
//! and removes them; its module `marks` lists them.
//!
//! The interface is one C++ function, for the bridge that runs Clang:
//!
//! ```text
//! std::unique_ptr<clang::ASTConsumer> typeart_hosted_marker(clang::CompilerInstance &, bool arithmetic);
//! ```
//!
//! The consumer must get `HandleTopLevelDecl`, `HandleTagDeclDefinition` and `HandleTranslationUnit` just before
//! Clang's code generator does.
