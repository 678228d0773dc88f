// Marks the signs of the integer arithmetic that the user wrote, and tells narrowing casts from implicit conversions.
#pragma once

#include "marks.h"

namespace typeart {

class ArithmeticMarker {
public:
  ArithmeticMarker(ASTContext &context, Marks &marks) : context(context), marks(marks) {}

  // Operands must come before the nodes that use them.
  void mark(Stmt *node, bool inConstexpr) {
    if (auto *operation = dyn_cast<BinaryOperator>(node))
      markOperation(operation);
    else if (auto *cast = dyn_cast<CastExpr>(node); cast && cast->getCastKind() == CK_IntegralCast)
      markNarrowing(cast);
    else if (auto *unary = dyn_cast<UnaryOperator>(node); unary && unary->getOpcode() == UO_Minus)
      markNegation(unary);
    else if (unary && unary->isIncrementDecrementOp() && !inConstexpr)
      markNarrowStep(unary);
  }

  // `no_sanitize` shows in LLVM IR only while that sanitizer is on; an annotation always does.
  void markExemptions(FunctionDecl *function) {
    SmallVector<std::string> names;
    for (const auto *exemption : function->specific_attrs<NoSanitizeAttr>())
      for (StringRef name : exemption->sanitizers())
        names.push_back(("typeart.no_sanitize=" + name).str());
    for (const std::string &name : names)
      function->addAttr(AnnotateAttr::CreateImplicit(context, name, nullptr, 0, function->getSourceRange()));
  }

private:
  void markOperation(BinaryOperator *operation) {
    auto *update = dyn_cast<CompoundAssignOperator>(operation);
    QualType type = update ? update->getComputationResultType() : operation->getType();
    if (operation->isAssignmentOp() != bool(update) || operation->isCommaOp() || operation->isLogicalOp() ||
        operation->isComparisonOp())
      return;
    if (!isMarkable(type) || !isMarkable(operation->getLHS()->getType()) ||
        !isMarkable(operation->getRHS()->getType()) || isConstant(operation) || !marks.claim(operation))
      return;
    unsigned role = RightOperand | signRole(type, Signed);
    const LangOptions &language = context.getLangOpts();
    bool definedShift = language.CPlusPlus20 && (operation->isShiftOp() || operation->isShiftAssignOp());
    if (type->isSignedIntegerType() && !language.isSignedOverflowDefined() && !definedShift)
      role |= OverflowUndefined;
    if (update && context.getIntWidth(update->getType()) < context.getIntWidth(type))
      role |= NarrowedImplicitly | signRole(update->getType(), NarrowedToSigned);
    operation->setRHS(marks.integer(operation->getRHS(), role));
  }

  // A signed one has LLVM's `nsw`.
  void markNegation(UnaryOperator *negation) {
    Expr *operand = negation->getSubExpr();
    QualType type = operand->getType();
    if (isMarkable(type) && type->isUnsignedIntegerType() && !isConstant(operand) && marks.claim(negation))
      negation->setSubExpr(marks.integer(operand, RightOperand | Negated));
  }

  // `++` on a `char` or `short` computes in `int` and narrows, but Clang generates one narrow addition.
  void markNarrowStep(UnaryOperator *step) {
    Expr *place = step->getSubExpr();
    QualType type = place->getType();
    if (isMarkable(type) && context.getIntWidth(type) < context.getIntWidth(context.IntTy) &&
        place->getObjectKind() == OK_Ordinary && !type.hasAddressSpace() && !place->refersToGlobalRegisterVar() &&
        marks.claim(step))
      step->setSubExpr(marks.object("stepped", place));
  }

  void markNarrowing(CastExpr *cast) {
    Expr *operand = cast->getSubExpr();
    if (!isMarkable(cast->getType()) || !isMarkable(operand->getType()) ||
        context.getIntWidth(cast->getType()) >= context.getIntWidth(operand->getType()) || isConstant(operand) ||
        !marks.claim(cast))
      return;
    auto *implicit = dyn_cast<ImplicitCastExpr>(cast);
    unsigned role = implicit && !implicit->isPartOfExplicitCast() ? NarrowedImplicitly : NarrowedExplicitly;
    role |= signRole(operand->getType(), Signed) | signRole(cast->getType(), NarrowedToSigned);
    cast->setSubExpr(marks.integer(operand, role));
  }

  static unsigned signRole(QualType type, Role role) { return type->isSignedIntegerType() ? role : 0u; }

  // Wider integers do not travel through a call as one value.
  bool isMarkable(QualType type) const {
    return type->isBuiltinType() && type->isIntegerType() && !type->isBooleanType() && context.getIntWidth(type) <= 64;
  }

  // Remembering the answer keeps a long sum linear.
  bool isConstant(const Expr *expression) {
    expression = expression->IgnoreParenImpCasts();
    auto *operation = dyn_cast<BinaryOperator>(expression);
    bool varies = operation && (varying.contains(operation->getLHS()->IgnoreParenImpCasts()) ||
                                varying.contains(operation->getRHS()->IgnoreParenImpCasts()));
    if (!varies && !varying.contains(expression) && expression->isEvaluatable(context))
      return true;
    varying.insert(expression);
    return false;
  }

  ASTContext &context;
  Marks &marks;
  llvm::DenseSet<const Expr *> varying;
};
} // namespace typeart
