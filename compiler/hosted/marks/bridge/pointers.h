// Marks the places where the program gives an address a type.
#pragma once

#include "marks.h"

namespace typeart {

inline bool isInLibrary(const Decl *declaration) {
  const NamespaceDecl *outermost = nullptr;
  for (const DeclContext *scope = declaration->getDeclContext(); scope; scope = scope->getParent())
    if (auto *space = dyn_cast<NamespaceDecl>(scope))
      outermost = space;
  return outermost && (outermost->getName() == "std" || outermost->getName() == "__gnu_cxx");
}

class PointerMarker {
public:
  PointerMarker(ASTContext &context, Marks &marks) : context(context), marks(marks) {}

  // A node must come before its operands.
  //
  // The standard library casts and constructs on every access to a node or an element, always with the type that the
  // memory already has. So there only its allocators count.
  void mark(Stmt *node, bool inLibrary, bool inAllocator) {
    if (auto *cast = dyn_cast<CastExpr>(node))
      return markCast(cast, !inLibrary || inAllocator || callsOperatorNew(cast->getSubExpr()));
    if (inLibrary)
      return;
    if (auto *creation = dyn_cast<CXXNewExpr>(node))
      markPlacement(creation);
    else if (auto *call = dyn_cast<CallExpr>(node))
      markCall(call);
  }

  // Debug information knows no compound literal and no temporary. Constant evaluation cannot see through this mark.
  void markUnnamedObjects(Stmt *node) {
    auto *address = dyn_cast<UnaryOperator>(node);
    auto *decay = dyn_cast<ImplicitCastExpr>(node);
    if ((address && address->getOpcode() == UO_AddrOf) || (decay && decay->getCastKind() == CK_ArrayToPointerDecay)) {
      Stmt *&operand = *node->child_begin();
      auto *literal = dyn_cast<CompoundLiteralExpr>(cast<Expr>(operand)->IgnoreParens());
      if (literal && !literal->isFileScope() && isPlainData(literal) && marks.claim(literal))
        operand = marks.object("object", literal);
    } else if (auto *call = dyn_cast<CallExpr>(node); call && mayPassOn(call)) {
      for (unsigned index = 0; index < call->getNumArgs(); index++) {
        auto *temporary = dyn_cast<MaterializeTemporaryExpr>(call->getArg(index)->IgnoreParenNoopCasts(context));
        if (temporary && isPlainData(call->getArg(index)) && marks.claim(temporary))
          call->setArg(index, marks.object("object", call->getArg(index)));
      }
    }
  }

  // What an allocator's `T *allocate(n)` returns becomes `n` objects, which the standard library constructs unmarked.
  void markAllocated(Stmt *node, CXXMethodDecl *allocate) {
    auto *exit = dyn_cast<ReturnStmt>(node);
    Expr *result = exit ? exit->getRetValue() : nullptr;
    if (!result || !isPlainPointer(result->getType()) || allocate->param_empty() || result->isEvaluatable(context))
      return;
    ParmVarDecl *count = allocate->getParamDecl(0);
    QualType element = objectType(result->getType()->getPointeeType());
    // These have given the block its type already.
    bool isTyped = callsOperatorNew(result->IgnoreParenCasts()) || isa<CallExpr>(result->IgnoreParenImpCasts());
    bool isCount = context.hasSameUnqualifiedType(count->getType(), context.getSizeType());
    if (element.isNull() || isBytes(element) || isTyped || !isCount || !marks.claim(exit))
      return;
    Expr *marked = marks.integer(marks.read(count), ElementCount);
    exit->setRetValue(marks.after(marked, marks.pointer("constructed", result, element)));
  }

  // In IR every argument is a `ptr`. Constant evaluation cannot see through this mark either.
  void markRawArguments(Stmt *node) {
    auto *call = dyn_cast<CallExpr>(node);
    if (!call || call->getBuiltinCallee() || !marks.claim(call->getCallee()))
      return;
    const FunctionDecl *callee = call->getDirectCallee();
    if (callee && isInLibrary(callee) && !isa<CXXOperatorCallExpr>(call))
      return;
    for (unsigned index = 0; index < call->getNumArgs(); index++) {
      Expr *argument = call->getArg(index), *origin = argument;
      if (!argument->isPRValue() || !isRawPointer(argument->getType()) || isa<CXXDefaultArgExpr>(argument) ||
          !mayBeAllocated(argument))
        continue;
      while (auto *cast = dyn_cast<CastExpr>(origin->IgnoreParens())) {
        if (!isRawPointer(origin->getType()) || (cast->getCastKind() != CK_BitCast && cast->getCastKind() != CK_NoOp))
          break;
        origin = cast->getSubExpr();
      }
      QualType type = origin->getType();
      QualType pointee = isRawPointer(type) ? context.CharTy : objectType(type->getPointeeType());
      if (!pointee.isNull())
        call->setArg(index, marks.pointer(isa<ExplicitCastExpr>(argument->IgnoreParenImpCasts()) ? "cast" : "passed", argument, pointee));
    }
  }

private:
  bool isPlainData(const Expr *object) const {
    QualType type = object->getType();
    return object->isGLValue() && !type.hasAddressSpace() && !type->isPointerType() && objectType(type) == type &&
           type.isTriviallyCopyableType(context);
  }

  static bool mayPassOn(const CallExpr *call) {
    const FunctionDecl *callee = call->getDirectCallee();
    return !isa<CXXOperatorCallExpr>(call) && !call->getBuiltinCallee() && !(callee && isInLibrary(callee));
  }

  void markCast(CastExpr *cast, bool wanted) {
    CastKind kind = cast->getCastKind();
    Expr *operand = cast->getSubExpr();
    if (!isPlainPointer(cast->getType()))
      return;
    bool retypes = kind == CK_BitCast || kind == CK_IntegralToPointer || (kind == CK_LValueToRValue && isPunned(operand));
    if (!retypes || !marks.claim(cast))
      return;
    QualType pointee = objectType(cast->getType()->getPointeeType());
    wanted = wanted && !pointee.isNull() && !isBytes(pointee) && !erasesSlotType(operand->getType(), pointee);
    if (kind != CK_BitCast) {
      if (wanted && (kind == CK_LValueToRValue || !operand->isEvaluatable(context))) {
        cast->setSubExpr(marks.pointer("held", marks.implicit(operand, cast->getType(), kind), pointee));
        cast->setCastKind(CK_BitCast);
      }
    } else if (wanted && isPlainPointer(operand->getType()) && mayBeAllocated(operand)) {
      // An array of one stands for whole elements, and an empty one for a header.
      if (bool isWhole = isCountOfWhole(operand, pointee); isWhole || isSizedAsHeader(operand, pointee))
        pointee = context.getConstantArrayType(pointee, llvm::APInt(64, isWhole ? 1 : 0), nullptr, ArraySizeModifier::Normal, 0);
      cast->setSubExpr(marks.pointer("held", operand, pointee));
    } else if (isa<ExplicitCastExpr>(cast) && !isa<CastExpr>(operand) && operand->isPRValue()) {
      // Clang would write this cast's type over the one that a mark or a `new` inside it has.
      cast->setSubExpr(marks.implicit(operand, operand->getType(), CK_NoOp));
    }
  }

  void markPlacement(CXXNewExpr *creation) {
    FunctionDecl *allocator = creation->getOperatorNew();
    if (!allocator || !allocator->isReservedGlobalPlacementOperator() || !marks.claim(creation))
      return;
    QualType element = objectType(creation->getAllocatedType());
    Expr *&address = creation->getPlacementArgs()[0];
    if (element.isNull() || isElementOf(address, element))
      return;
    uint64_t count = 1;
    if (std::optional<Expr *> length = creation->getArraySize()) {
      // 0 stands for the count that was marked last.
      Expr::EvalResult constant;
      bool known = (*length)->EvaluateAsInt(constant, context);
      count = known ? constant.Val.getInt().getLimitedValue() : 0;
      if (known ? count == 0 : !(*length)->getType()->isBuiltinType())
        return;
      if (!known)
        *creation->raw_arg_begin() = marks.integer(*length, ElementCount);
    }
    address = marks.pointer("constructed", address, element, count);
  }

  void markCall(CallExpr *call) {
    if (!marks.claim(call))
      return;
    Expr *callee = call->getCallee()->IgnoreParens();
    if (auto *member = dyn_cast<MemberExpr>(callee); member && member->isArrow())
      if (isa<CXXDestructorDecl>(member->getMemberDecl()))
        member->setBase(markLife("destroyed", member->getBase()));
    if (auto *scalar = dyn_cast<CXXPseudoDestructorExpr>(callee); scalar && scalar->isArrow())
      *scalar->children().begin() = markLife("destroyed", scalar->getBase());

    const FunctionDecl *function = call->getDirectCallee();
    if (function && function->isInStdNamespace() && function->getIdentifier() && call->getNumArgs() > 0) {
      if (function->getName() == "construct_at")
        call->setArg(0, markLife("constructed", call->getArg(0)));
      else if (function->getName() == "destroy_at")
        call->setArg(0, markLife("destroyed", call->getArg(0)));
    }
    if (!call->getBuiltinCallee() || (function->getIdentifier() && function->getName() == "posix_memalign"))
      for (Expr *argument : call->arguments())
        markResultSlot(argument);
  }

  Expr *markLife(StringRef event, Expr *address) {
    if (!isPlainPointer(address->getType()))
      return address;
    QualType object = objectType(address->getType()->getPointeeType());
    return object.isNull() || isElementOf(address, object) ? address : marks.pointer(event, address, object, 1);
  }

  // In `allocate((void **)&grid->cells)`, only the operand of the cast tells the new block's type.
  void markResultSlot(Expr *argument) {
    CastExpr *innermost = nullptr;
    for (Expr *at = argument; auto *cast = dyn_cast<CastExpr>(at->IgnoreParens()); at = cast->getSubExpr()) {
      if (cast->getCastKind() == CK_BitCast)
        innermost = cast;
      else if (cast->getCastKind() != CK_NoOp)
        break;
    }
    Expr *slot = innermost ? innermost->getSubExpr() : nullptr;
    if (!slot || !isPlainPointer(slot->getType()))
      return;
    // An array of pointers that is passed as `void *` is data.
    auto *address = dyn_cast<UnaryOperator>(slot->IgnoreParenImpCasts());
    bool isSlot = (address && address->getOpcode() == UO_AddrOf) ||
                  (argument->getType()->isPointerType() && argument->getType()->getPointeeType()->isPointerType());
    QualType stored = slot->getType()->getPointeeType();
    if (isSlot && stored->isPointerType() && !stored->isVariablyModifiedType())
      innermost->setSubExpr(marks.pointer("typed", slot, stored));
  }

  // `malloc(3 * sizeof(T))`, for a `T` that ends in `data[1]`.
  bool isCountOfWhole(const Expr *operand, QualType element) const {
    auto *call = dyn_cast<CallExpr>(operand->IgnoreParenCasts());
    auto isElement = [&](const Expr *factor) { return isSizeOf(factor, element); };
    return call && endsInOneElement(element) &&
           llvm::any_of(call->arguments(), [&](const Expr *size) { return hasFactor(size, isElement); });
  }

  // `malloc(sizeof(T) + payload)`, `malloc(n * sizeof(struct larger))`
  bool isSizedAsHeader(const Expr *operand, QualType element) const {
    auto *call = dyn_cast<CallExpr>(operand->IgnoreParenCasts());
    return call && element->isRecordType() && llvm::any_of(call->arguments(), [&](const Expr *size) {
             auto *name = dyn_cast<DeclRefExpr>(size->IgnoreParenCasts());
             auto *variable = name ? dyn_cast<VarDecl>(name->getDecl()) : nullptr;
             bool isKnown = variable && variable->isLocalVarDecl() && variable->hasInit();
             return hasTerm(isKnown ? variable->getInit() : size, element) || countsLarger(size, element);
           });
  }

  bool countsLarger(const Expr *size, QualType element) const {
    return hasFactor(size, [&](const Expr *factor) {
      auto *measure = dyn_cast<UnaryExprOrTypeTraitExpr>(factor);
      return measure && measure->getKind() == UETT_SizeOf && measure->getTypeOfArgument()->isRecordType() &&
             !element->isIncompleteType() &&
             context.getTypeSize(measure->getTypeOfArgument()) > context.getTypeSize(element);
    });
  }

  bool hasTerm(const Expr *size, QualType element) const {
    auto *sum = dyn_cast<BinaryOperator>(size->IgnoreParenCasts());
    auto isOrHasIt = [&](const Expr *term) { return isSizeOf(term, element) || hasTerm(term, element); };
    return sum && sum->getOpcode() == BO_Add && (isOrHasIt(sum->getLHS()) || isOrHasIt(sum->getRHS()));
  }

  bool endsInOneElement(QualType type) const {
    if (const ConstantArrayType *array = context.getAsConstantArrayType(type))
      return array->getSize() == 1;
    const FieldDecl *last = nullptr;
    if (const RecordDecl *record = type->getAsRecordDecl())
      for (const FieldDecl *field : record->fields())
        last = field;
    return last && endsInOneElement(last->getType());
  }

  static bool hasFactor(const Expr *size, llvm::function_ref<bool(const Expr *)> isIt) {
    size = size->IgnoreParenCasts();
    if (auto *product = dyn_cast<BinaryOperator>(size))
      return product->getOpcode() == BO_Mul &&
             (hasFactor(product->getLHS(), isIt) || hasFactor(product->getRHS(), isIt));
    return isIt(size);
  }

  bool isSizeOf(const Expr *size, QualType element) const {
    auto *measure = dyn_cast<UnaryExprOrTypeTraitExpr>(size->IgnoreParenCasts());
    return measure && measure->getKind() == UETT_SizeOf &&
           context.hasSameUnqualifiedType(measure->getTypeOfArgument(), element);
  }

  bool isRawPointer(QualType type) const {
    return isPlainPointer(type) && (type->isVoidPointerType() || isBytes(type->getPointeeType()));
  }

  static bool isPlainPointer(QualType type) {
    return type->isPointerType() && !type->getPointeeType().hasAddressSpace();
  }

  // A pointer that may have been written as another: `either.doubles`, `*(double **)slot`.
  static bool isPunned(const Expr *place) {
    place = place->IgnoreParens();
    if (auto *member = dyn_cast<MemberExpr>(place)) {
      auto *field = dyn_cast<FieldDecl>(member->getMemberDecl());
      return field && field->getParent()->isUnion();
    }
    auto *access = dyn_cast<UnaryOperator>(place);
    return access && access->getOpcode() == UO_Deref && isa<ExplicitCastExpr>(access->getSubExpr()->IgnoreParens());
  }

  // `(void **)&cells`
  static bool erasesSlotType(QualType from, QualType pointee) {
    return pointee->isVoidPointerType() && from->isPointerType() && from->getPointeeType()->isPointerType();
  }

  bool isBytes(QualType type) const {
    return type->isCharType() || type->isStdByteType() || context.getBaseElementType(type)->isCharType();
  }

  // The type to record for an object of `type`, or null. Naming a run-time length again would evaluate it again.
  QualType objectType(QualType type) const {
    if (type->isVariableArrayType() || type->isIncompleteArrayType())
      type = context.getBaseElementType(type);
    if (type->isVariablyModifiedType())
      return type->isPointerType() ? context.VoidPtrTy : QualType();
    // A mark would hide from Clang how little alignment an access to a vector may assume.
    bool usable = type->isObjectType() && !type->isIncompleteType() && !type->isVectorType() && !type->isSizelessType();
    return usable ? type : QualType();
  }

  // False for a constant and for the address of a variable or a union's member. Clang must see through those casts.
  bool mayBeAllocated(const Expr *pointer) const {
    if (pointer->isEvaluatable(context))
      return false;
    const Expr *place = pointer->IgnoreParenCasts();
    if (auto *address = dyn_cast<UnaryOperator>(place); address && address->getOpcode() == UO_AddrOf)
      place = address->getSubExpr()->IgnoreParens();
    else if (!place->getType()->isArrayType())
      return true;
    while (auto *member = dyn_cast<MemberExpr>(place)) {
      auto *field = dyn_cast<FieldDecl>(member->getMemberDecl());
      if (!field || field->getParent()->isUnion())
        return false;
      if (member->isArrow())
        return true;
      place = member->getBase()->IgnoreParens();
    }
    auto *variable = dyn_cast<DeclRefExpr>(place);
    return !variable || variable->getDecl()->getType()->isReferenceType();
  }

  // A container's own element: `data + i`, `&data[i]`, or the parameter of an allocator's `construct`.
  bool isElementOf(const Expr *address, QualType element) const {
    address = address->IgnoreParenCasts();
    QualType type = address->getType();
    if (!type->isPointerType() || !context.hasSameUnqualifiedType(type->getPointeeType(), element))
      return false;
    if (auto *variable = dyn_cast<DeclRefExpr>(address))
      return isa<ParmVarDecl>(variable->getDecl());
    return isa<BinaryOperator, UnaryOperator, CXXThisExpr>(address);
  }

  static bool callsOperatorNew(const Expr *operand) {
    auto *call = dyn_cast<CallExpr>(operand->IgnoreParenImpCasts());
    const FunctionDecl *callee = call ? call->getDirectCallee() : nullptr;
    return callee && callee->getDeclName().isAnyOperatorNew();
  }

  ASTContext &context;
  Marks &marks;
};
} // namespace typeart
