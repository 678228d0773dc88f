// Finds the code that Clang will generate, and marks it just in time.
#include "arithmetic.h"
#include "pointers.h"

#include "clang/AST/ASTConsumer.h"
#include "clang/AST/ExprConcepts.h"
#include "clang/AST/RecordLayout.h"
#include "clang/Frontend/CompilerInstance.h"

namespace typeart {
namespace {

class Marker : public ASTConsumer {
public:
  Marker(ASTContext &context, bool withArithmetic)
      : context(context), withArithmetic(withArithmetic), marks(context), pointers(context, marks),
        arithmetic(context, marks) {}

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    for (Decl *declaration : group)
      add(declaration);
    return true;
  }

  void HandleTagDeclDefinition(TagDecl *tag) override {
    auto *record = dyn_cast<CXXRecordDecl>(tag);
    if (!record || record->isDependentContext() || record->isInvalidDecl() || hasFailed())
      return;
    for (CXXMethodDecl *method : record->methods())
      if (method->doesThisDeclarationHaveABody())
        add(method);
    if (record->getNumVBases() > 0 && !isInLibrary(record))
      noteVirtualBases(record);
  }

  // Clang generates inline functions and instances of templates last, so they can wait until nothing reads them.
  void HandleTranslationUnit(ASTContext &) override {
    while (!postponed.empty()) {
      FunctionDecl *function = postponed.pop_back_val();
      if (function->isUsed() || function->isTemplateInstantiation() || function->isVirtualAsWritten())
        markFunction(function);
    }
  }

private:
  bool hasFailed() const { return context.getDiagnostics().hasUncompilableErrorOccurred(); }

  void add(Decl *declaration) {
    if (isa<NamespaceDecl, LinkageSpecDecl, ExportDecl>(declaration)) {
      for (Decl *member : cast<DeclContext>(declaration)->decls())
        add(member);
    } else if (declaration->isTemplated() || declaration->isInvalidDecl() || hasFailed()) {
      return;
    } else if (auto *function = dyn_cast<FunctionDecl>(declaration)) {
      if (!function->doesThisDeclarationHaveABody())
        return;
      // Clang notes a function's annotations when it first hears of it.
      if (withArithmetic)
        arithmetic.markExemptions(function);
      // Asking for a member's linkage before its class has a name would fix the wrong one.
      bool isInClass = function->getLexicalDeclContext()->isRecord();
      if (!function->isTemplateInstantiation() && !isInClass && context.DeclMustBeEmitted(function))
        markFunction(function);
      else
        postponed.push_back(function);
    } else if (auto *variable = dyn_cast<VarDecl>(declaration); variable && isInitialisedByCode(variable)) {
      markCode(variable, {variable->getInit()});
    }
  }

  bool isInitialisedByCode(const VarDecl *variable) const {
    if (!variable->getInit() || variable->isConstexpr())
      return false;
    return variable->hasLocalStorage() || (context.getLangOpts().CPlusPlus && !variable->hasConstantInitialization());
  }

  void markFunction(FunctionDecl *function) {
    function = function->getDefinition();
    if (!function || function->isTemplated() || function->isConsteval() || hasFailed() ||
        !marked.insert(function).second)
      return;
    // The host has no code for it, and the search for what kernels write reads its body.
    if (function->hasAttr<CUDAGlobalAttr>() || (function->hasAttr<CUDADeviceAttr>() && !function->hasAttr<CUDAHostAttr>()))
      return;
    SmallVector<Stmt *> roots{function->getBody()};
    if (auto *constructor = dyn_cast<CXXConstructorDecl>(function))
      for (CXXCtorInitializer *initialiser : constructor->inits())
        roots.push_back(initialiser->getInit());
    markCode(function, std::move(roots));
  }

  void markCode(const NamedDecl *owner, SmallVector<Stmt *> unvisited) {
    // Not recursive: generated code nests deeply.
    SmallVector<Stmt *, 0> nodes;
    while (!unvisited.empty())
      if (Stmt *node = unvisited.pop_back_val()) {
        nodes.push_back(node);
        addEvaluatedParts(node, unvisited);
      }
    bool inLibrary = isInLibrary(owner);
    bool inAllocator = owner->getIdentifier() && owner->getName() == "allocate";
    if (auto *method = dyn_cast<CXXMethodDecl>(owner); method && inAllocator && !method->isConstexpr())
      for (Stmt *node : nodes)
        pointers.markAllocated(node, const_cast<CXXMethodDecl *>(method));
    for (Stmt *node : nodes)
      pointers.mark(node, inLibrary, inAllocator);
    auto *function = dyn_cast<FunctionDecl>(owner);
    bool inConstexpr = !function || function->isConstexpr();
    if (!inConstexpr && !inLibrary)
      for (Stmt *node : nodes) {
        pointers.markUnnamedObjects(node);
        pointers.markRawArguments(node);
      }
    if (withArithmetic && !inLibrary)
      for (Stmt *node : llvm::reverse(nodes))
        arithmetic.mark(node, inConstexpr);
  }

  void addEvaluatedParts(Stmt *node, SmallVectorImpl<Stmt *> &parts) {
    if (isa<ConstantExpr, AsmStmt, UnaryExprOrTypeTraitExpr, CXXNoexceptExpr, CXXTypeidExpr, RequiresExpr>(node))
      return;
    if (auto *declarations = dyn_cast<DeclStmt>(node)) {
      for (Decl *declaration : declarations->decls())
        if (auto *variable = dyn_cast<VarDecl>(declaration); variable && isInitialisedByCode(variable))
          parts.push_back(variable->getInit());
    } else if (auto *lambda = dyn_cast<LambdaExpr>(node)) {
      llvm::append_range(parts, lambda->capture_inits());
      postponed.push_back(lambda->getCallOperator());
    } else if (auto *region = dyn_cast<CapturedStmt>(node)) {
      parts.push_back(region->getCapturedStmt());
    } else if (auto *member = dyn_cast<CXXDefaultInitExpr>(node)) {
      parts.push_back(member->getExpr());
    } else {
      llvm::append_range(parts, node->children());
      // No consumer is told of a function that comes from a precompiled header.
      if (FunctionDecl *function = namedFunction(node); function && function->isFromASTFile())
        postponed.push_back(function);
    }
  }

  static FunctionDecl *namedFunction(Stmt *node) {
    if (auto *name = dyn_cast<DeclRefExpr>(node))
      return dyn_cast<FunctionDecl>(name->getDecl());
    if (auto *member = dyn_cast<MemberExpr>(node))
      return dyn_cast<FunctionDecl>(member->getMemberDecl());
    auto *construction = dyn_cast<CXXConstructExpr>(node);
    return construction ? construction->getConstructor() : nullptr;
  }

  // Debug information only says how to find a virtual base at run time. It does pass this kind of tag on.
  void noteVirtualBases(CXXRecordDecl *record) {
    const ASTRecordLayout &layout = context.getASTRecordLayout(record);
    std::string note = "typeart.virtual_bases=";
    for (const CXXBaseSpecifier &base : record->vbases())
      note += std::to_string(layout.getVBaseClassOffset(base.getType()->getAsCXXRecordDecl()).getQuantity()) + " ";
    record->addAttr(BTFDeclTagAttr::CreateImplicit(context, note));
  }

  ASTContext &context;
  bool withArithmetic;
  Marks marks;
  PointerMarker pointers;
  ArithmeticMarker arithmetic;
  SmallVector<FunctionDecl *, 0> postponed;
  llvm::DenseSet<const FunctionDecl *> marked;
};
} // namespace
} // namespace typeart

std::unique_ptr<clang::ASTConsumer> typeart_hosted_marker(clang::CompilerInstance &compiler, bool arithmetic) {
  return std::make_unique<typeart::Marker>(compiler.getASTContext(), arithmetic);
}
