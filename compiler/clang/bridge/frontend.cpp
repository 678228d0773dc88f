// One `-cc1` job. Both routes go through Clang's own code generation action, so that output files, module flags,
// the optimiser and back-end diagnostics are Clang's. The source route merely swaps the module's contents.
#include "bridge.h"
#include "kernels.h"

#include <clang/Basic/DiagnosticFrontend.h>
#include <clang/CodeGen/BackendUtil.h>
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/CodeGen/ObjectFilePCHContainerWriter.h>
#include <clang/AST/DeclGroup.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticBuffer.h>
#include <clang/FrontendTool/Utils.h>
#include <clang/Serialization/ObjectFilePCHContainerReader.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/Signals.h>
#include <llvm/Support/TimeProfiler.h>
#include <llvm/Support/Timer.h>

#include <deque>

using namespace clang;
using namespace typeart;
namespace debug = llvm::codegenoptions;

// In typeart-hosted-marks.
std::unique_ptr<ASTConsumer> typeart_hosted_marker(CompilerInstance &, bool arithmetic);

namespace {

// For the line tables that nobody asked for: older assemblers, linkers and Valgrind complain about version 5.
constexpr unsigned default_dwarf_version = 4;

void report(CompilerInstance &compiler, const char *message) {
  DiagnosticsEngine &diagnostics = compiler.getDiagnostics();
  diagnostics.Report(diagnostics.getCustomDiagID(DiagnosticsEngine::Error, "%0")) << message;
}

bool is_supported(const llvm::Triple &target) {
  return target.isArch64Bit() && target.isLittleEndian() && !target.isX32();
}

// Holds the declarations back from Clang's code generator until `wants_them` has seen the whole unit.
// A unit that leaves the source route is therefore parsed, and diagnosed, only once.
class HoldingConsumer : public MultiplexConsumer {
public:
  HoldingConsumer(std::unique_ptr<ASTConsumer> generator, std::function<bool()> wants_them)
      : MultiplexConsumer(std::move(generator)), wants_them(std::move(wants_them)) {}

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    hold(&ASTConsumer::HandleTopLevelDecl, group);
    return true;
  }
  void HandleInterestingDecl(DeclGroupRef group) override { hold(&ASTConsumer::HandleInterestingDecl, group); }
  void HandleTagDeclDefinition(TagDecl *tag) override { hold(&ASTConsumer::HandleTagDeclDefinition, tag); }
  void HandleTagDeclRequiredDefinition(const TagDecl *tag) override {
    hold(&ASTConsumer::HandleTagDeclRequiredDefinition, tag);
  }
  void CompleteTentativeDefinition(VarDecl *variable) override {
    hold(&ASTConsumer::CompleteTentativeDefinition, variable);
  }
  void CompleteExternalDeclaration(DeclaratorDecl *declaration) override {
    hold(&ASTConsumer::CompleteExternalDeclaration, declaration);
  }

  void HandleTranslationUnit(ASTContext &context) override {
    // Generating code can load more declarations from a precompiled header, which join the queue.
    if (wants_them())
      for (; !held.empty(); held.pop_front())
        held.front()();
    MultiplexConsumer::HandleTranslationUnit(context);
  }

private:
  template <typename Method, typename Argument> void hold(Method method, Argument argument) {
    held.emplace_back([this, method, argument] { (Consumers.front().get()->*method)(argument); });
  }

  std::function<bool()> wants_them;
  std::deque<std::function<void()>> held;
};

class HookedAction : public CodeGenAction {
public:
  HookedAction(BackendAction output, const Hooks &hooks) : CodeGenAction(output), hooks(hooks) {}

  bool run(CompilerInstance &compiler, ArrayRef<const char *> arguments) {
    CodeGenOptions &options = compiler.getCodeGenOpts();
    Language language = compiler.getFrontendOpts().Inputs.front().getKind().getLanguage();
    JobFacts facts{arguments.data(), arguments.size(), language == Language::C,
                   compiler.getLangOpts().isSignedOverflowDefined(), options.hasReducedDebugInfo()};
    // LLVM IR has no source types. If we made it (`-save-temps`), its stack tags still wait for the optimiser.
    // Code for an accelerator cannot call the runtime.
    instruments = language != Language::LLVM_IR && !compiler.getLangOpts().isTargetDevice();
    if (instruments) {
      if (!is_supported(llvm::Triple(compiler.getTargetOpts().Triple)))
        report(compiler, "typeart supports only 64-bit little-endian targets");
      plan = hooks.begin(hooks.state, &facts);
      // Without AddressSanitizer this only gives lifetime markers at -O0, which tell where a variable's scope ends.
      options.SanitizeAddressUseAfterScope |= !compiler.getLangOpts().Sanitize.has(SanitizerKind::Address);
      force_debug_info(options);
    }
    options.PassBuilderCallbacks.push_back([this](llvm::PassBuilder &builder) {
      if (getCompilerInstance().getLangOpts().isTargetDevice())
        return;
      // This runs before any pass, and also where no pass will run.
      if (instruments)
        fill_module(*getCodeGenerator()->GetModule());
      call_when_optimized(builder, hooks);
    });
    return hook_succeeded(compiler) && compiler.ExecuteAction(*this);
  }

private:
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance &compiler, StringRef file) override {
    std::unique_ptr<ASTConsumer> generator = CodeGenAction::CreateASTConsumer(compiler, file);
    if (!generator || !instruments)
      return generator;
    std::vector<std::unique_ptr<ASTConsumer>> hosted;
    if (compiler.getLangOpts().CUDA)
      hosted.push_back(kernel_finder(*getCodeGenerator(), kernels));
    hosted.push_back(typeart_hosted_marker(compiler, plan.marks_arithmetic));
    hosted.push_back(std::move(generator));
    generator = std::make_unique<MultiplexConsumer>(std::move(hosted));
    if (!plan.tries_source_route)
      return generator;
    return std::make_unique<HoldingConsumer>(std::move(generator), [this] { return falls_back(); });
  }

  // Still before the output file gets its name, so that a failure leaves none.
  void ExecuteAction() override {
    CodeGenAction::ExecuteAction();
    if (hook_succeeded(getCompilerInstance())) {
      hooks.finish(hooks.state);
      hook_succeeded(getCompilerInstance());
    }
  }

  void force_debug_info(CodeGenOptions &options) {
    requested_debug_info = options.getDebugInfo();
    options.setDebugInfo(std::max(requested_debug_info, debug::FullDebugInfo));
    if (options.DwarfVersion == 0)
      options.DwarfVersion = default_dwarf_version;
  }

  bool falls_back() {
    CompilerInstance &compiler = getCompilerInstance();
    if (compiler.getDiagnostics().hasErrorOccurred())
      return false;
    CodeGenOptions &options = compiler.getCodeGenOpts();
    options.setDebugInfo(requested_debug_info);
    translated.reset(hooks.translate(hooks.state, &compiler, &getCodeGenerator()->GetModule()->getContext()));
    force_debug_info(options);
    return hook_succeeded(compiler) && !translated;
  }

  void fill_module(llvm::Module &module) {
    if (translated)
      move_contents(*translated, module);
    else
      hooks.instrument(hooks.state, &module);
    announce_kernels(module, kernels);
  }

  bool hook_succeeded(CompilerInstance &compiler) {
    if (const char *message = hooks.take_error(hooks.state))
      report(compiler, message);
    return !compiler.getDiagnostics().hasErrorOccurred();
  }

  const Hooks &hooks;
  bool instruments = false;
  Plan plan{};
  std::vector<Kernel> kernels;
  debug::DebugInfoKind requested_debug_info = debug::NoDebugInfo;
  std::unique_ptr<llvm::Module> translated;
};

std::optional<BackendAction> generated_output(frontend::ActionKind action) {
  switch (action) {
  case frontend::EmitObj:
    return Backend_EmitObj;
  case frontend::EmitAssembly:
    return Backend_EmitAssembly;
  case frontend::EmitBC:
    return Backend_EmitBC;
  case frontend::EmitLLVM:
    return Backend_EmitLL;
  default:
    return std::nullopt;
  }
}

void apply_llvm_options(const std::vector<std::string> &options) {
  if (options.empty())
    return;
  std::vector<const char *> command{"clang (LLVM option parsing)"};
  for (const std::string &option : options)
    command.push_back(option.c_str());
  llvm::cl::ParseCommandLineOptions(static_cast<int>(command.size()), command.data());
}

bool execute(CompilerInstance &compiler, ArrayRef<const char *> arguments, const Hooks &hooks) {
  const FrontendOptions &options = compiler.getFrontendOpts();
  std::optional<BackendAction> output = generated_output(options.ProgramAction);
  if (!output || options.ShowHelp || options.ShowVersion)
    return ExecuteCompilerInvocation(&compiler);
  compiler.LoadRequestedPlugins();
  apply_llvm_options(options.LLVMArgs);
  // Never freed: the process ends with the job.
  return (new HookedAction(*output, hooks))->run(compiler, arguments);
}

void report_fatal_error(void *diagnostics, const char *message, bool) {
  static_cast<DiagnosticsEngine *>(diagnostics)->Report(diag::err_fe_error_backend) << message;
  llvm::sys::RunInterruptHandlers(); // removes unfinished output
  llvm::sys::Process::Exit(1, /*NoCleanup=*/true);
}

// With `-ftime-report` and `-ftime-trace` where they are asked for.
bool execute_timed(CompilerInstance &compiler, ArrayRef<const char *> arguments, const Hooks &hooks) {
  const FrontendOptions &options = compiler.getFrontendOpts();
  bool traces = !options.TimeTracePath.empty(), reports = compiler.getCodeGenOpts().TimePasses;
  if (traces)
    llvm::timeTraceProfilerInitialize(options.TimeTraceGranularity, "clang", options.TimeTraceVerbose);
  if (reports)
    compiler.createFrontendTimer();
  bool succeeded;
  {
    llvm::TimeRegion region(reports ? &compiler.getFrontendTimer() : nullptr);
    succeeded = execute(compiler, arguments, hooks);
  }
  if (reports)
    llvm::TimerGroup::printAll(llvm::errs());
  if (traces)
    llvm::logAllUnhandledErrors(llvm::timeTraceProfilerWrite(options.TimeTracePath, options.OutputFile), llvm::errs());
  return succeeded;
}

} // namespace

int typeart::run_frontend_job(const char *const *command, size_t count, const Hooks &hooks) {
  for (const char *part : {"TargetMC", "AsmPrinter", "AsmParser"})
    initialize_targets(part);

  ArrayRef<const char *> arguments(command + 1, count - 1);
  DiagnosticOptions early_options;
  TextDiagnosticBuffer early_messages;
  DiagnosticsEngine early_diagnostics(DiagnosticIDs::create(), early_options, &early_messages, false);
  auto invocation = std::make_shared<CompilerInvocation>();
  bool valid = CompilerInvocation::CreateFromArgs(*invocation, arguments, early_diagnostics, command[0]);

  auto containers = std::make_shared<PCHContainerOperations>();
  containers->registerWriter(std::make_unique<ObjectFilePCHContainerWriter>());
  containers->registerReader(std::make_unique<ObjectFilePCHContainerReader>());
  // Never freed: the process ends with the job.
  auto &compiler = *new CompilerInstance(std::move(invocation), std::move(containers));
  compiler.createVirtualFileSystem(llvm::vfs::getRealFileSystem(), &early_messages);
  compiler.createDiagnostics();
  early_messages.FlushDiagnostics(compiler.getDiagnostics());
  llvm::ScopedFatalErrorHandler on_fatal_error(report_fatal_error, &compiler.getDiagnostics());

  bool succeeded = valid && execute_timed(compiler, arguments, hooks);
  // Its destructor writes the file of `--serialize-diagnostics`.
  compiler.getDiagnostics().setClient(new IgnoringDiagConsumer);
  return succeeded ? 0 : 1;
}
