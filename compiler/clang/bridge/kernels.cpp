// Which pointer parameters a kernel can write through. Its body never reaches the host's IR, and so not ASR either.
//
// Only a visible write counts: an assignment, or a function without a body that gets a pointer to mutable memory.
#include "kernels.h"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/GlobalDecl.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/SaveAndRestore.h>
#include <llvm/Transforms/Utils/ModuleUtils.h>

using namespace clang;
using namespace typeart;

namespace {

// Follows the memory that one pointer or reference leads to.
class Writes {
public:
  explicit Writes(const ASTContext &context) : context(context) {}

  bool through(const ParmVarDecl *parameter, const Stmt *body) {
    aliases.insert(parameter);
    return followed.insert(parameter).second && within(body);
  }

private:
  bool is_alias(const Expr *expr) const {
    const auto *name = dyn_cast<DeclRefExpr>(expr);
    return name && aliases.contains(name->getDecl());
  }

  // Whether the value is a pointer into the memory.
  bool points_into(const Expr *expr) const {
    expr = expr->IgnoreParens();
    if (const auto *cast = dyn_cast<CastExpr>(expr))
      return cast->getCastKind() == CK_ArrayToPointerDecay ? lies_in(cast->getSubExpr()) : points_into(cast->getSubExpr());
    if (!expr->getType()->isPointerType())
      return false;
    if (const auto *unary = dyn_cast<UnaryOperator>(expr))
      return unary->getOpcode() == UO_AddrOf ? lies_in(unary->getSubExpr())
                                             : unary->isIncrementDecrementOp() && points_into(unary->getSubExpr());
    if (const auto *binary = dyn_cast<BinaryOperator>(expr))
      return binary->isAdditiveOp() && (points_into(binary->getLHS()) || points_into(binary->getRHS()));
    if (const auto *choice = dyn_cast<ConditionalOperator>(expr))
      return points_into(choice->getTrueExpr()) || points_into(choice->getFalseExpr());
    if (const auto *call = dyn_cast<CallExpr>(expr))
      return returns_part(call);
    if (isa<CXXThisExpr>(expr))
      return is_this;
    return is_alias(expr) && !cast<DeclRefExpr>(expr)->getDecl()->getType()->isReferenceType();
  }

  // Whether the lvalue is a part of the memory.
  bool lies_in(const Expr *expr) const {
    expr = expr->IgnoreParenImpCasts();
    if (const auto *element = dyn_cast<ArraySubscriptExpr>(expr))
      return points_into(element->getBase());
    if (const auto *member = dyn_cast<MemberExpr>(expr))
      return member->isArrow() ? points_into(member->getBase()) : lies_in(member->getBase());
    if (const auto *unary = dyn_cast<UnaryOperator>(expr))
      return unary->getOpcode() == UO_Deref && points_into(unary->getSubExpr());
    if (const auto *call = dyn_cast<CallExpr>(expr))
      return returns_part(call);
    return is_alias(expr) && cast<DeclRefExpr>(expr)->getDecl()->getType()->isReferenceType();
  }

  // For an accessor, whose body is one `return`.
  bool returns_part(const CallExpr *call) const {
    const FunctionDecl *callee = call->getDirectCallee();
    const auto *body = callee && depth < deepest ? dyn_cast_or_null<CompoundStmt>(callee->getBody(callee)) : nullptr;
    const auto *only = body && body->size() == 1 ? dyn_cast<ReturnStmt>(body->body_front()) : nullptr;
    if (!only || !only->getRetValue() || isa<CXXOperatorCallExpr>(call))
      return false;
    Writes inner(context);
    inner.depth = depth + 1;
    for (auto [parameter, argument] : llvm::zip(callee->parameters(), call->arguments()))
      if (gives_access(parameter->getType(), argument))
        inner.aliases.insert(parameter);
    return inner.gives_access(callee->getReturnType(), only->getRetValue());
  }

  bool by_method(const CXXMemberCallExpr *call) {
    const Expr *object = call->getImplicitObjectArgument();
    const CXXMethodDecl *method = call->getMethodDecl();
    bool is_part = object->getType()->isPointerType() ? points_into(object) : lies_in(object);
    if (!is_part || !method || !followed.insert(method).second)
      return false;
    llvm::SaveAndRestore in_method(is_this, true);
    return within(method->getBody());
  }

  // Whether a variable of this type that starts with `value` can change the memory.
  bool gives_access(QualType type, const Expr *value) const {
    if (type->isReferenceType())
      return !type.getNonReferenceType().isConstQualified() && lies_in(value);
    return type->isPointerType() && !type->getPointeeType().isConstQualified() && points_into(value);
  }

  bool in_function(const ParmVarDecl *parameter, const Stmt *body) {
    llvm::SaveAndRestore outside_method(is_this, false);
    return through(parameter, body);
  }

  bool by_call(const CallExpr *call) {
    const FunctionDecl *callee = call->getDirectCallee();
    if (!callee)
      return false;
    const Stmt *body = callee->getBody(callee);
    ArrayRef<const Expr *> arguments(call->getArgs(), call->getNumArgs());
    if (const auto *op = dyn_cast<CXXOperatorCallExpr>(call); op && isa<CXXMethodDecl>(callee)) {
      if (op->isAssignmentOp() && lies_in(arguments.front()))
        return true;
      arguments = arguments.drop_front();
    }
    return llvm::any_of(llvm::zip(callee->parameters(), arguments), [&](auto pair) {
      auto [parameter, argument] = pair;
      return gives_access(parameter->getType(), argument) && (!body || in_function(parameter, body));
    });
  }

  bool within(const Stmt *stmt) {
    if (!stmt || isa<UnaryExprOrTypeTraitExpr>(stmt))
      return false;
    if (const auto *choice = dyn_cast<IfStmt>(stmt); choice && choice->getCond() && !choice->getCond()->isValueDependent())
      if (bool holds = false; !choice->getCond()->HasSideEffects(context) && choice->getCond()->EvaluateAsBooleanCondition(holds, context))
        return within(choice->getInit()) || within(holds ? choice->getThen() : choice->getElse());
    if (const auto *call = dyn_cast<CXXMemberCallExpr>(stmt); call && by_method(call))
      return true;
    if (const auto *declarations = dyn_cast<DeclStmt>(stmt)) {
      for (const Decl *declaration : declarations->decls())
        if (const auto *local = dyn_cast<VarDecl>(declaration); local && local->hasInit())
          if (gives_access(local->getType(), local->getInit()))
            aliases.insert(local);
    } else if (const auto *binary = dyn_cast<BinaryOperator>(stmt); binary && binary->isAssignmentOp()) {
      if (lies_in(binary->getLHS()))
        return true;
      const auto *local = dyn_cast<DeclRefExpr>(binary->getLHS()->IgnoreParens());
      if (local && local->getDecl()->getType()->isPointerType() && gives_access(local->getType(), binary->getRHS()))
        aliases.insert(local->getDecl());
      else if (local && binary->getOpcode() == BO_Assign && !local->getDecl()->getType()->isReferenceType())
        aliases.erase(local->getDecl());
    } else if (const auto *unary = dyn_cast<UnaryOperator>(stmt)) {
      if (unary->isIncrementDecrementOp() && lies_in(unary->getSubExpr()))
        return true;
    } else if (const auto *call = dyn_cast<CallExpr>(stmt); call && by_call(call)) {
      return true;
    }
    return llvm::any_of(stmt->children(), [this](const Stmt *child) { return within(child); });
  }

  static constexpr unsigned deepest = 8;
  const ASTContext &context;
  llvm::SmallPtrSet<const ValueDecl *, 8> aliases, followed;
  bool is_this = false;
  unsigned depth = 0;
};

// Finds what a kernel needs to exchange flags with a host that polls memory: a fence or an atomic operation for the
// whole system, or a volatile access.
class Signals {
public:
  bool within(const Stmt *stmt) {
    if (!stmt)
      return false;
    if (const auto *atomic = dyn_cast<AtomicExpr>(stmt); atomic && !atomic->getScopeModel())
      return true;
    if (const auto *assembly = dyn_cast<GCCAsmStmt>(stmt); assembly && StringRef(assembly->getAsmString()).contains(".sys"))
      return true;
    if (const auto *expr = dyn_cast<Expr>(stmt); expr && expr->isGLValue() && expr->getType().isVolatileQualified())
      return true;
    if (const auto *call = dyn_cast<CallExpr>(stmt); call && in_callee(call->getDirectCallee()))
      return true;
    return llvm::any_of(stmt->children(), [this](const Stmt *child) { return within(child); });
  }

private:
  bool in_callee(const FunctionDecl *callee) {
    if (!callee || !seen.insert(callee).second)
      return false;
    StringRef name = callee->getIdentifier() ? callee->getName() : "";
    return name == "__threadfence_system" || (name.starts_with("atomic") && name.ends_with("_system")) ||
           within(callee->getBody());
  }

  llvm::SmallPtrSet<const FunctionDecl *, 8> seen;
};

uint64_t written_parameters(const FunctionDecl &kernel) {
  if (Signals().within(kernel.getBody()))
    return UINT64_MAX;
  constexpr unsigned most = 63;
  uint64_t bits = 0;
  for (unsigned index = 0; index < std::min(kernel.getNumParams(), most); ++index) {
    const ParmVarDecl *parameter = kernel.getParamDecl(index);
    if (parameter->getType()->isPointerType() && Writes(kernel.getASTContext()).through(parameter, kernel.getBody()))
      bits |= uint64_t{1} << index;
  }
  return bits;
}

class KernelFinder : public ASTConsumer {
public:
  KernelFinder(CodeGenerator &generator, std::vector<Kernel> &kernels) : generator(generator), kernels(kernels) {}

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (const Decl *declaration : group)
      add(declaration);
    return true;
  }

  // Only now do the templates that they call have bodies.
  void HandleTranslationUnit(ASTContext &context) override {
    if (context.getDiagnostics().hasErrorOccurred())
      return;
    for (const FunctionDecl *kernel : found) {
      auto name = [&](KernelReferenceKind kind) { return generator.GetMangledName(GlobalDecl(kernel, kind)).str(); };
      std::string stub = name(KernelReferenceKind::Stub);
      std::string handle = context.getLangOpts().HIP ? name(KernelReferenceKind::Kernel) : stub;
      kernels.push_back({stub, handle, written_parameters(*kernel)});
    }
  }

private:
  void add(const Decl *declaration) {
    if (isa<NamespaceDecl, LinkageSpecDecl>(declaration)) {
      for (const Decl *member : cast<DeclContext>(declaration)->decls())
        add(member);
    } else if (const auto *function = dyn_cast<FunctionDecl>(declaration)) {
      if (function->hasAttr<CUDAGlobalAttr>() && function->doesThisDeclarationHaveABody() && !function->isTemplated())
        found.push_back(function);
    }
  }

  CodeGenerator &generator;
  std::vector<Kernel> &kernels;
  std::vector<const FunctionDecl *> found;
};

} // namespace

std::unique_ptr<ASTConsumer> typeart::kernel_finder(CodeGenerator &generator, std::vector<Kernel> &kernels) {
  return std::make_unique<KernelFinder>(generator, kernels);
}

void typeart::announce_kernels(llvm::Module &module, const std::vector<Kernel> &kernels) {
  if (kernels.empty())
    return;
  llvm::IRBuilder<> builder(module.getContext());
  auto *constructor = llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), false),
                                             llvm::GlobalValue::InternalLinkage, "typeart.kernels", module);
  builder.SetInsertPoint(llvm::BasicBlock::Create(module.getContext(), "", constructor));
  auto entry = module.getOrInsertFunction("__typeart_kernel", builder.getVoidTy(), builder.getPtrTy(), builder.getInt64Ty());
  for (const Kernel &kernel : kernels) {
    llvm::Function *stub = module.getFunction(kernel.stub);
    llvm::GlobalValue *handle = module.getNamedValue(kernel.handle);
    if (!stub || !handle)
      continue;
    // The stub has the line of the kernel's definition. Without it, a finding stands at the launch.
    llvm::stripDebugInfo(*stub);
    builder.CreateCall(entry, {handle, builder.getInt64(kernel.written_parameters)});
  }
  builder.CreateRetVoid();
  constexpr int default_priority = 65535;
  llvm::appendToGlobalCtors(module, constructor, default_priority);
}
