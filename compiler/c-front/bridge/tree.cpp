// Exposes Clang's tree to src/clang, which declares the same queries and structs. It decides nothing.
//
// Kinds travel as the names that Clang gives them, so no enumeration is kept in step by hand. A query about a node of
// another class yields zero, so none can be misused.

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/Expr.h>
#include <clang/AST/ExprCXX.h>
#include <clang/AST/GlobalDecl.h>
#include <clang/AST/RecordLayout.h>
#include <clang/Basic/Builtins.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Basic/TargetInfo.h>
#include <clang/CodeGen/CGFunctionInfo.h>
#include <clang/CodeGen/CodeGenABITypes.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <llvm/IR/Attributes.h>
#include <llvm/IR/DerivedTypes.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/Support/Allocator.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/StringSaver.h>

using namespace clang;

namespace typeart::tree {

struct Text {
  const char *data;
  size_t size;
};

// Valid until the next query that yields a list.
struct List {
  const void *data;
  size_t size;
};

struct Position {
  Text file;
  uint32_t line, column;
  bool system;
};

// One scalar of a constant: an integer, a real, an address, the distance between two labels, or the number of the parts
// of an aggregate, which follow.
struct Scalar {
  Text kind;
  uint64_t low, high;
  double as_double;
  bool is_exact_double;
  const Decl *base_decl;
  const Stmt *base_expr, *second_expr;
};

struct RealOptions {
  uint64_t opaque;
  Text contraction;
  bool reassociate, no_nans, no_infinities, no_signed_zeros, reciprocals, approximate_functions;
  bool full_complex, basic_complex, strict;
};

// An LLVM scalar or vector type. `lanes` is 0 for a scalar.
struct Piece {
  Text kind;
  uint32_t bits, lanes;
};

struct Passing {
  Text kind;
  uint32_t offset, align, piece_count;
  Piece pieces[2];
};

struct FunctionOption {
  Text key, text;
  uint64_t number;
  bool is_text;
};

// A step of `offsetof`: a field, or an index.
struct OffsetStep {
  const Decl *field;
  const Stmt *index;
};

struct Session {
  explicit Session(CompilerInstance &compiler) : compiler(compiler), options(compiler.getCodeGenOpts()) {
    options.setDebugInfo(llvm::codegenoptions::NoDebugInfo);
    generator = CreateLLVMCodeGen(compiler.getDiagnostics(), "", compiler.getVirtualFileSystemPtr(),
                                  compiler.getHeaderSearchOpts(), compiler.getPreprocessorOpts(), options, llvm);
    generator->Initialize(compiler.getASTContext());
  }

  CompilerInstance &compiler;
  CodeGenOptions options;
  llvm::LLVMContext llvm;
  // Generates nothing: it knows the ABI, linker names and function attributes.
  std::unique_ptr<CodeGenerator> generator;
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver strings{memory};
  std::vector<char> list;
};

static thread_local Session *session;

static ASTContext &ast() { return session->compiler.getASTContext(); }
static const LangOptions &language() { return session->compiler.getLangOpts(); }
static const CodeGenOptions &codegen() { return session->compiler.getCodeGenOpts(); }

static Text text(StringRef string) { return {string.data(), string.size()}; }
static Text saved(StringRef string) { return text(session->strings.save(string)); }
static void *opaque(QualType type) { return type.getAsOpaquePtr(); }

template <class Item, class Range> static List list(Range &&items) {
  session->list.clear();
  for (Item item : items) {
    auto *bytes = reinterpret_cast<const char *>(&item);
    session->list.insert(session->list.end(), bytes, bytes + sizeof(Item));
  }
  return {session->list.data(), session->list.size() / sizeof(Item)};
}

static Position position(SourceLocation location) {
  const SourceManager &sources = ast().getSourceManager();
  PresumedLoc presumed = sources.getPresumedLoc(location);
  if (presumed.isInvalid()) return {};
  return {text(presumed.getFilename()), presumed.getLine(), presumed.getColumn(), sources.isInSystemHeader(location)};
}

static Text remapped(StringRef path) {
  SmallString<256> result(path);
  for (auto &[from, to] : llvm::reverse(codegen().DebugPrefixMap))
    if (llvm::sys::path::replace_path_prefix(result, from, to)) break;
  return saved(result);
}

// Constants

static Scalar bits(const char *kind, const llvm::APInt &value) {
  llvm::APInt wide = value.zextOrTrunc(128);
  Scalar result{};
  result.kind = text(kind);
  result.low = wide.extractBitsAsZExtValue(64, 0);
  result.high = wide.extractBitsAsZExtValue(64, 64);
  return result;
}

static Scalar real(llvm::APFloat value) {
  Scalar result = bits("Real", value.bitcastToAPInt());
  bool loses = false;
  value.convert(llvm::APFloat::IEEEdouble(), llvm::APFloat::rmNearestTiesToEven, &loses);
  result.is_exact_double = !loses && !value.isNaN();
  result.as_double = value.convertToDouble();
  return result;
}

static void flatten(const APValue &value, SmallVectorImpl<Scalar> &scalars) {
  if (value.isInt()) {
    scalars.push_back(bits("Integer", value.getInt()));
  } else if (value.isFloat()) {
    scalars.push_back(real(value.getFloat()));
  } else if (value.isComplexInt()) {
    scalars.append({bits("Integer", value.getComplexIntReal()), bits("Integer", value.getComplexIntImag())});
  } else if (value.isComplexFloat()) {
    scalars.append({real(value.getComplexFloatReal()), real(value.getComplexFloatImag())});
  } else if (value.isVector()) {
    for (unsigned lane = 0; lane < value.getVectorLength(); lane++) flatten(value.getVectorElt(lane), scalars);
  } else if (value.isArray() || value.isStruct()) {
    unsigned count = value.isArray() ? value.getArrayInitializedElts() : value.getStructNumFields();
    size_t header = scalars.size(), parts = 0;
    scalars.emplace_back();
    for (unsigned index = 0; index < count; index++) {
      size_t before = scalars.size();
      // An unnamed bit-field has no value, and no field in ASR.
      flatten(value.isArray() ? value.getArrayInitializedElt(index) : value.getStructField(index), scalars);
      parts += scalars.size() != before;
    }
    scalars[header] = bits("Parts", llvm::APInt(64, parts));
  } else if (value.isUnion()) {
    scalars.push_back(bits("Parts", llvm::APInt(64, value.getUnionField() != nullptr)));
    scalars.back().base_decl = value.getUnionField();
    if (value.getUnionField()) flatten(value.getUnionValue(), scalars);
  } else if (value.isLValue()) {
    APValue::LValueBase base = value.getLValueBase();
    scalars.push_back(bits(base ? "Address" : "Integer", llvm::APInt(64, value.getLValueOffset().getQuantity())));
    scalars.back().base_decl = base.dyn_cast<const ValueDecl *>();
    scalars.back().base_expr = base.dyn_cast<const Expr *>();
  } else if (value.isAddrLabelDiff()) {
    scalars.push_back(bits("LabelDistance", llvm::APInt(64, 0)));
    scalars.back().base_expr = value.getAddrLabelDiffLHS();
    scalars.back().second_expr = value.getAddrLabelDiffRHS();
  }
}

static List evaluate(const Expr &expr, bool must_be_constant) {
  Expr::EvalResult result;
  SmallVector<Scalar, 2> scalars;
  if (expr.EvaluateAsRValue(result, ast(), must_be_constant) && !result.HasSideEffects) flatten(result.Val, scalars);
  return list<Scalar>(scalars);
}

// Types

static Text builtin_name(const BuiltinType &type) {
  switch (type.getKind()) {
#define BUILTIN_TYPE(Id, Singleton) case BuiltinType::Id: return text(#Id);
#include <clang/AST/BuiltinTypes.def>
  default: return text("Builtin");
  }
}

static Text type_kind(QualType type) {
  const Type *canonical = type.getCanonicalType().getTypePtr();
  auto *builtin = dyn_cast<BuiltinType>(canonical);
  return builtin ? builtin_name(*builtin) : text(canonical->getTypeClassName());
}

static QualType inner_type(QualType type) {
  if (auto *array = ast().getAsArrayType(type)) return array->getElementType();
  if (auto *complex = type->getAs<ComplexType>()) return complex->getElementType();
  if (auto *vector = type->getAs<VectorType>()) return vector->getElementType();
  if (auto *atomic = type->getAs<AtomicType>()) return atomic->getValueType();
  if (auto *function = type->getAs<FunctionType>()) return function->getReturnType();
  if (auto *enumeration = type->getAsEnumDecl()) return enumeration->getIntegerType();
  return type->getPointeeType();
}

// The next part of a type as it is written. A name for a type has no parts.
static QualType written_part(QualType type) {
  const Type *outer = type.getTypePtr();
  if (isa<TypedefType, TypeOfExprType, DeducedType>(outer)) return {};
  QualType desugared = outer->getLocallyUnqualifiedSingleStepDesugaredType();
  return desugared.getTypePtr() != outer ? desugared : inner_type(type);
}

static bool may_alias(QualType type) {
  if (auto *tag = type->getAsTagDecl(); tag && tag->hasAttr<MayAliasAttr>()) return true;
  for (auto *name = type->getAs<TypedefType>(); name; name = name->desugar()->getAs<TypedefType>())
    if (name->getDecl()->hasAttr<MayAliasAttr>()) return true;
  return false;
}

// Calls

static Piece piece(llvm::Type *type) {
  auto *vector = dyn_cast<llvm::FixedVectorType>(type);
  llvm::Type *lane = type->getScalarType();
  const char *kind = lane->isIntegerTy()         ? "Integer"
                     : lane->isPointerTy()       ? "Pointer"
                     : lane->isBFloatTy()        ? "BFloat"
                     : lane->isFloatingPointTy() ? "Real"
                                                 : "Other";
  return {text(kind), lane->getScalarSizeInBits(), vector ? vector->getNumElements() : 0};
}

static Passing passing(const CodeGen::ABIArgInfo &info) {
  Passing result{};
  if (info.isIgnore()) {
    result.kind = text("Ignore");
  } else if (info.isExtend()) {
    result.kind = text(info.isSignExt() ? "SignExtend" : "ZeroExtend");
  } else if (info.isIndirect()) {
    result.kind = text(info.getIndirectByVal() ? "Memory" : "Reference");
    result.align = info.getIndirectAlign().getQuantity();
  } else if (info.isDirect() && !info.getPaddingType()) {
    llvm::Type *whole = info.getCoerceToType();
    ArrayRef<llvm::Type *> pieces = whole->isStructTy() ? whole->subtypes() : ArrayRef(whole);
    if (pieces.size() > std::size(result.pieces)) return result;
    result.kind = text("Pieces");
    result.offset = info.getDirectOffset();
    for (llvm::Type *type : pieces) result.pieces[result.piece_count++] = piece(type);
  }
  return result;
}

static List function_options() {
  llvm::AttrBuilder attributes(session->llvm);
  CodeGen::addDefaultFunctionDefinitionAttributes(session->generator->CGM(), attributes);
  return list<FunctionOption>(llvm::map_range(attributes.attrs(), [](llvm::Attribute it) -> FunctionOption {
    if (it.isStringAttribute()) return {text(it.getKindAsString()), text(it.getValueAsString()), 0, true};
    uint64_t number = it.isIntAttribute() ? it.getValueAsInt() : 0;
    return {text(llvm::Attribute::getNameFromAttrKind(it.getKindAsEnum())), {}, number, false};
  }));
}

// Declarations and statements

static Text attribute_kind(const Attr &attribute) {
  switch (attribute.getKind()) {
#define ATTR(Name) case attr::Name: return text(#Name);
#include <clang/Basic/AttrList.inc>
  }
  return {};
}

static List attribute_texts(const Attr &attribute) {
  SmallVector<StringRef, 2> texts;
  if (auto *it = dyn_cast<SectionAttr>(&attribute)) texts = {it->getName()};
  if (auto *it = dyn_cast<AliasAttr>(&attribute)) texts = {it->getAliasee()};
  if (auto *it = dyn_cast<TLSModelAttr>(&attribute)) texts = {it->getModel()};
  if (auto *it = dyn_cast<AnnotateAttr>(&attribute)) texts = {it->getAnnotation()};
  if (auto *it = dyn_cast<NoSanitizeAttr>(&attribute)) texts.assign(it->sanitizers_begin(), it->sanitizers_end());
  return list<Text>(llvm::map_range(texts, text));
}

// Priorities, and parameters counted from 0.
static List attribute_numbers(const Attr &attribute) {
  SmallVector<uint32_t, 2> numbers;
  auto priority = [](auto *it) -> uint32_t {
    return it->getPriority() ? it->getPriority()->EvaluateKnownConstInt(ast()).getZExtValue() : it->DefaultPriority;
  };
  if (auto *it = dyn_cast<ConstructorAttr>(&attribute)) numbers = {priority(it)};
  if (auto *it = dyn_cast<DestructorAttr>(&attribute)) numbers = {priority(it)};
  if (auto *it = dyn_cast<NonNullAttr>(&attribute))
    for (ParamIdx index : it->args()) numbers.push_back(index.getASTIndex());
  if (auto *it = dyn_cast<AllocSizeAttr>(&attribute))
    for (ParamIdx index : {it->getElemSizeParam(), it->getNumElemsParam()})
      if (index.isValid()) numbers.push_back(index.getASTIndex());
  return list<uint32_t>(numbers);
}

static const Decl *definition(const Decl &decl) {
  if (auto *function = dyn_cast<FunctionDecl>(&decl)) return function->getDefinition();
  if (auto *tag = dyn_cast<TagDecl>(&decl)) return tag->getDefinition();
  auto *variable = dyn_cast<VarDecl>(&decl);
  if (!variable) return nullptr;
  if (auto *proper = variable->getDefinition()) return proper;
  for (const VarDecl *other : variable->redecls())
    if (auto *tentative = other->getActingDefinition()) return tentative;
  return nullptr;
}

static Text link_name(const NamedDecl &decl) {
  if (auto *function = dyn_cast<FunctionDecl>(&decl)) return text(session->generator->GetMangledName(function));
  auto *variable = dyn_cast<VarDecl>(&decl);
  return variable ? text(session->generator->GetMangledName(variable)) : Text{};
}

static const Stmt *transparent(const Expr &expr) {
  if (auto *full = dyn_cast<FullExpr>(&expr)) return full->getSubExpr();
  if (auto *temporary = dyn_cast<MaterializeTemporaryExpr>(&expr)) return temporary->getSubExpr();
  if (auto *name = dyn_cast<PredefinedExpr>(&expr)) return name->getFunctionName();
  const Expr *inner = expr.IgnoreParens();
  return inner == &expr ? nullptr : inner;
}

static Text operation(const Expr &expr) {
  if (auto *it = dyn_cast<CastExpr>(&expr)) return text(it->getCastKindName());
  if (auto *it = dyn_cast<BinaryOperator>(&expr)) return text(it->getOpcodeStr());
  if (auto *it = dyn_cast<UnaryOperator>(&expr)) return text(UnaryOperator::getOpcodeStr(it->getOpcode()));
  if (auto *it = dyn_cast<UnaryExprOrTypeTraitExpr>(&expr)) return text(getTraitSpelling(it->getKind()));
  if (auto *it = dyn_cast<AtomicExpr>(&expr)) return text(it->getOpAsString());
  return {};
}

static const Decl *named_decl(const Stmt &stmt) {
  if (auto *it = dyn_cast<DeclRefExpr>(&stmt)) return it->getDecl();
  if (auto *it = dyn_cast<MemberExpr>(&stmt)) return it->getMemberDecl();
  if (auto *it = dyn_cast<CallExpr>(&stmt)) return it->getDirectCallee();
  if (auto *it = dyn_cast<InitListExpr>(&stmt)) return it->getInitializedFieldInUnion();
  if (auto *it = dyn_cast<CastExpr>(&stmt)) return it->getCastKind() == CK_ToUnion ? it->getTargetUnionField() : nullptr;
  if (auto *it = dyn_cast<LabelStmt>(&stmt)) return it->getDecl();
  if (auto *it = dyn_cast<GotoStmt>(&stmt)) return it->getLabel();
  if (auto *it = dyn_cast<AddrLabelExpr>(&stmt)) return it->getLabel();
  if (auto *it = dyn_cast<LoopControlStmt>(&stmt)) return it->getLabelDecl();
  return nullptr;
}

static List offset_steps(const OffsetOfExpr &expr) {
  return list<OffsetStep>(llvm::map_range(llvm::seq(expr.getNumComponents()), [&](unsigned index) -> OffsetStep {
    const OffsetOfNode &step = expr.getComponent(index);
    if (step.getKind() == OffsetOfNode::Array) return {nullptr, expr.getIndexExpr(step.getArrayExprIndex())};
    return {step.getKind() == OffsetOfNode::Field ? step.getField() : nullptr, nullptr};
  }));
}

static RealOptions real_options(FPOptions it) {
  const char *contraction = it.allowFPContractAcrossStatement()   ? "Anywhere"
                            : it.allowFPContractWithinStatement() ? "WithinStatement"
                                                                  : "Never";
  auto range = it.getComplexRange() == LangOptions::CX_None ? language().getComplexRange() : it.getComplexRange();
  return {it.getAsOpaqueInt(), text(contraction), it.getAllowFPReassociate(), it.getNoHonorNaNs(),
          it.getNoHonorInfs(), it.getNoSignedZero(), it.getAllowReciprocal(), it.getAllowApproxFunc(),
          range == LangOptions::CX_Full || range == LangOptions::CX_None, range == LangOptions::CX_Basic,
          it.isFPConstrained()};
}

template <class Enum> static Text named(Enum value, std::initializer_list<std::pair<Enum, const char *>> names) {
  for (auto [candidate, name] : names)
    if (candidate == value) return text(name);
  return {};
}

#define SETTING(Result, name, answer) extern "C" Result tree_setting_##name() { return answer; }
#define QUERY(group, Base, Result, name, Class, answer)                                                                \
  extern "C" Result tree_##group##_##name(const Base *handle) {                                                        \
    if (const Class *it = dyn_cast<Class>(handle)) return answer;                                                      \
    return {};                                                                                                         \
  }
#define STMT_QUERY(...) QUERY(stmt, Stmt, __VA_ARGS__)
#define DECL_QUERY(...) QUERY(decl, Decl, __VA_ARGS__)
#define ATTR_QUERY(...) QUERY(attr, Attr, __VA_ARGS__)
#define TYPE_QUERY(Result, name, answer)                                                                               \
  extern "C" Result tree_type_##name(void *handle) {                                                                   \
    QualType it = QualType::getFromOpaquePtr(handle);                                                                  \
    return answer;                                                                                                     \
  }
// Asks about the type, if it is of this class.
#define AS(Class, answer) (it->getAs<Class>() ? it->getAs<Class>()->answer : decltype(it->getAs<Class>()->answer){})

extern "C" void tree_open(CompilerInstance *compiler) { session = new Session(*compiler); }
extern "C" void tree_close() { delete std::exchange(session, nullptr); }
extern "C" Text tree_remapped(Text path) { return remapped({path.data, path.size}); }

// The result comes first, in `types` and in the answer. `fixed` is negative unless the callee is variadic.
extern "C" List tree_arrange(void *const *types, size_t count, int fixed) {
  SmallVector<CanQualType, 8> canonical;
  for (void *type : ArrayRef(types, count))
    canonical.push_back(ast().getCanonicalParamType(QualType::getFromOpaquePtr(type).getAtomicUnqualifiedType()));
  auto required = fixed < 0 ? CodeGen::RequiredArgs::All : CodeGen::RequiredArgs(fixed);
  auto &info = CodeGen::arrangeFreeFunctionCall(session->generator->CGM(), canonical[0], ArrayRef(canonical).drop_front(),
                                                FunctionType::ExtInfo(), required);
  SmallVector<Passing, 8> passings{passing(info.getReturnInfo())};
  for (auto &argument : info.arguments()) passings.push_back(passing(argument.info));
  return list<Passing>(passings);
}

extern "C" RealOptions tree_real_options_within(const Stmt *stmt, uint64_t outer) {
  FPOptions options = FPOptions::getFromOpaqueInt(outer);
  auto *block = dyn_cast<CompoundStmt>(stmt);
  return real_options(block ? block->getStoredFPFeaturesOrDefault().applyOverrides(options) : options);
}

#include "queries.inc"

} // namespace typeart::tree
