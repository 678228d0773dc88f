// Builds the marks. Their names and numbers are those of compiler/hosted/src/marks.rs.
#pragma once

#include "clang/AST/ASTContext.h"
#include "clang/AST/Attr.h"
#include "clang/AST/ExprCXX.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/StringMap.h"

namespace typeart {
using namespace clang;

// What an integer mark says about its operand.
enum Role : unsigned {
  Signed = 1,
  RightOperand = 2,
  OverflowUndefined = 4,
  NarrowedImplicitly = 8,
  NarrowedExplicitly = 16,
  NarrowedToSigned = 32,
  ElementCount = 64,
  Negated = 128,
};

class Marks {
public:
  explicit Marks(ASTContext &context) : context(context) {}

  // `(pointee *)mark(pointer, number)`, with the type of `pointer`. Because the mark is declared as an allocator,
  // Clang attaches the debug type of `pointee` to the call.
  Expr *pointer(StringRef name, Expr *pointer, QualType pointee, uint64_t number = 0) {
    Expr *call = this->call(name, implicit(pointer, context.VoidPtrTy, CK_BitCast), number);
    QualType type = context.getPointerType(pointee);
    SourceLocation at = pointer->getExprLoc();
    Expr *cast = CStyleCastExpr::Create(context, type, VK_PRValue, CK_BitCast, call, nullptr, FPOptionsOverride(),
                                        context.getTrivialTypeSourceInfo(type, at), at, at);
    return implicit(made(cast), pointer->getType(), CK_BitCast);
  }

  // `*(T *)mark(&object)`
  Expr *object(StringRef name, Expr *object) {
    QualType type = object->getType();
    Expr *address = unary(UO_AddrOf, object, context.getPointerType(type), VK_PRValue);
    return unary(UO_Deref, pointer(name, address, type), type, object->getValueKind());
  }

  Expr *integer(Expr *value, unsigned role) {
    QualType type = value->getType().getCanonicalType().getUnqualifiedType();
    return call("integer." + type.getAsString(), implicit(value, type, CK_NoOp), role);
  }

  Expr *read(VarDecl *variable) {
    QualType type = variable->getType();
    Expr *name = new (context) DeclRefExpr(context, variable, false, type, VK_LValue, variable->getLocation());
    return implicit(name, type.getUnqualifiedType(), CK_LValueToRValue);
  }

  // `(first, value)`
  Expr *after(Expr *first, Expr *value) {
    return made(BinaryOperator::Create(context, first, value, BO_Comma, value->getType(), VK_PRValue, OK_Ordinary,
                                       value->getExprLoc(), FPOptionsOverride()));
  }

  Expr *implicit(Expr *operand, QualType type, CastKind kind) {
    return made(ImplicitCastExpr::Create(context, type, kind, operand, nullptr, VK_PRValue, FPOptionsOverride()));
  }

  // True once for each node of the program: templates share nodes with their instances. Never for a mark's own.
  bool claim(const Stmt *node) { return claimed.insert(node).second; }

private:
  Expr *made(Expr *node) {
    claim(node);
    return node;
  }

  Expr *unary(UnaryOperatorKind kind, Expr *operand, QualType type, ExprValueKind category) {
    return made(UnaryOperator::Create(context, operand, kind, type, category, OK_Ordinary, operand->getExprLoc(), false,
                                      FPOptionsOverride()));
  }

  Expr *call(StringRef name, Expr *operand, uint64_t number) {
    SourceLocation at = operand->getExprLoc();
    FunctionDecl *&function = functions[name];
    if (!function)
      function = identity(name, operand->getType());
    ExprValueKind kind = context.getLangOpts().CPlusPlus ? VK_LValue : VK_PRValue;
    Expr *callee = new (context) DeclRefExpr(context, function, false, function->getType(), kind, at);
    callee = implicit(callee, context.getPointerType(function->getType()), CK_FunctionToPointerDecay);
    Expr *literal = IntegerLiteral::Create(context, llvm::APInt(64, number), context.UnsignedLongLongTy, at);
    return made(CallExpr::Create(context, callee, {operand, literal}, operand->getType(), VK_PRValue, at,
                                 FPOptionsOverride()));
  }

  // `constexpr T mark(T value, unsigned long long) noexcept { return value; }`. Only constant evaluation sees the body.
  FunctionDecl *identity(StringRef name, QualType type) {
    std::string symbol = ("typeart.mark." + name).str();
    QualType prototype = context.getFunctionType(type, {type, context.UnsignedLongLongTy}, {});
    auto *function = FunctionDecl::Create(context, context.getTranslationUnitDecl(), {}, {},
                                          &context.Idents.get(symbol), prototype, nullptr, SC_Extern);
    ParmVarDecl *value = parameter(function, type, 0);
    function->setParams({value, parameter(function, context.UnsignedLongLongTy, 1)});
    function->setImplicit();
    function->addAttr(AsmLabelAttr::CreateImplicit(context, symbol));
    function->addAttr(NoThrowAttr::CreateImplicit(context));
    function->addAttr(ConstAttr::CreateImplicit(context));
    function->addAttr(NoDebugAttr::CreateImplicit(context));
    if (type->isPointerType())
      function->addAttr(MSAllocatorAttr::CreateImplicit(context));
    if (context.getLangOpts().CPlusPlus11) {
      Expr *use = new (context) DeclRefExpr(context, value, false, type, VK_LValue, {});
      Stmt *result = ReturnStmt::Create(context, {}, implicit(use, type, CK_LValueToRValue), nullptr);
      function->setBody(CompoundStmt::Create(context, result, FPOptionsOverride(), {}, {}));
      function->setConstexprKind(ConstexprSpecKind::Constexpr);
    }
    return function;
  }

  ParmVarDecl *parameter(FunctionDecl *function, QualType type, unsigned index) {
    auto *parameter = ParmVarDecl::Create(context, function, {}, {}, nullptr, type, nullptr, SC_None, nullptr);
    parameter->setScopeInfo(0, index);
    return parameter;
  }

  ASTContext &context;
  llvm::StringMap<FunctionDecl *> functions;
  llvm::DenseSet<const Stmt *> claimed;
};
} // namespace typeart
