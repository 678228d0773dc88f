// Clang's driver, which reads the command line and plans and runs the jobs.
#include "bridge.h"

#include <clang/Basic/Diagnostic.h>
#include <clang/Driver/Compilation.h>
#include <clang/Driver/Driver.h>
#include <clang/Frontend/CompilerInvocation.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <llvm/ADT/StringSet.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/TargetParser/Host.h>

#include <cstring>
#include <sys/wait.h>
#include <unistd.h>

using namespace clang;
using namespace clang::driver;

namespace {

// The assembler and the `--print-supported-*` jobs live in Clang's program, not in its library.
bool runs_in_process(const Command &job) {
  const auto &arguments = job.getArguments();
  auto is_query = [](StringRef argument) { return argument.starts_with("-") && argument.ltrim('-').starts_with("print-supported-"); };
  return !arguments.empty() && StringRef(arguments.front()) == "-cc1" && llvm::none_of(arguments, is_query);
}

// A job leaves LLVM's options set and its memory unfreed, so several jobs get a process each.
int in_child_process(llvm::function_ref<int()> job) {
  llvm::outs().flush();
  pid_t child = fork();
  if (child == 0) {
    int status = job();
    llvm::outs().flush();
    _exit(status);
  }
  int status = 0;
  if (child < 0 || llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0) < 0) {
    llvm::errs() << "typeart: error: cannot run a compiler process: " << std::strerror(errno) << '\n';
    return 1;
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int run_driver(SmallVector<const char *, 256> arguments, const typeart::Hooks &hooks) {
  llvm::BumpPtrAllocator strings;
  if (llvm::Error error = expandResponseFiles(arguments, /*ClangCLMode=*/false, strings)) {
    llvm::errs() << toString(std::move(error)) << '\n';
    return 1;
  }
  llvm::StringSet<> overrides;
  if (const char *edits = getenv("CCC_OVERRIDE_OPTIONS"))
    applyOverrideOptions(arguments, edits, overrides, "CCC_OVERRIDE_OPTIONS", &llvm::errs());

  std::unique_ptr<DiagnosticOptions> options = CreateAndPopulateDiagOpts(arguments);
  options->DiagnosticSuppressionMappingsFile.clear();
  auto *printer = new TextDiagnosticPrinter(llvm::errs(), *options);
  printer->setPrefix(llvm::sys::path::stem(arguments[0]).str());
  DiagnosticsEngine diagnostics(DiagnosticIDs::create(), *options, printer);
  ProcessWarningOptions(diagnostics, *options, *llvm::vfs::getRealFileSystem(), /*ReportDiags=*/false);

  Driver driver(arguments[0], llvm::sys::getDefaultTargetTriple(), diagnostics);
  driver.setTargetAndMode(ToolChain::getTargetAndModeFromProgramName(arguments[0]));
  size_t own_jobs = 0;
  auto run_job = [&](SmallVectorImpl<const char *> &command) {
    auto job = [&] { return typeart::run_frontend_job(command.data(), command.size(), hooks); };
    return own_jobs > 1 ? in_child_process(job) : job();
  };
  driver.CC1Main = run_job;

  std::unique_ptr<Compilation> compilation(driver.BuildCompilation(arguments));
  if (!compilation || compilation->containsError())
    return 1;
  for (Command &job : compilation->getJobs())
    own_jobs += job.InProcess = runs_in_process(job);

  SmallVector<std::pair<int, const Command *>> failures;
  int status = driver.ExecuteCompilation(*compilation, failures);
  if (status == 0 && !failures.empty())
    status = failures.front().first;
  return status < 0 ? 1 : status;
}

} // namespace

extern "C" int typeart_clang_run(const char *const *arguments, size_t count, const typeart::Hooks *hooks) {
  if (llvm::sys::Process::FixupStandardFileDescriptors())
    return 1;
  typeart::initialize_targets("TargetInfo");
  typeart::initialize_targets("Target");
  int status = run_driver({arguments, arguments + count}, *hooks);
  llvm::outs().flush();
  return status;
}
