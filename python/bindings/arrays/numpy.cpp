// NumPy's arrays, read from their structs: its DLPack export is several times slower, and refuses
// ml_dtypes and byte-swapped arrays.
#include <array>
#include <optional>

#include "bindings/arrays/library.hpp"

namespace tilery::python {
namespace {

// The leading fields of PyArray_Descr and PyArrayObject, which NumPy 1 and 2 share.
struct Descriptor {
  PyObject head;
  PyObject* scalar_type;
  char kind;
  char code;
  char byte_order;
};

struct ArrayFields {
  PyObject head;
  char* data;
  int rank;
  const std::int64_t* shape;
  const std::int64_t* byte_strides;
  PyObject* base;
  Descriptor* descriptor;
  int flags;
};

constexpr int writable_flag = 0x400;
constexpr std::size_t dtype_count = static_cast<std::size_t>(DType::float8_e5m2) + 1;

nb::handle array_type;
nb::handle scalar_type;

const ArrayFields& fields(nb::handle array) { return *reinterpret_cast<ArrayFields*>(array.ptr()); }

DType dtype_of_array(nb::handle array, const ArrayUse& use) {
  static std::vector<std::pair<PyObject*, DType>> known;
  PyObject* type = fields(array).descriptor->scalar_type;
  for (const auto& [seen, dtype] : known) {
    if (seen == type) return dtype;
  }
  const nb::str name(nb::object(array.attr("dtype").attr("name")));
  for (std::size_t i = 0; i < dtype_count; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (name_of(dtype) == name.c_str()) return known.emplace_back(Py_NewRef(type), dtype).second;
  }
  use.refuse_dtype(name.c_str());
}

nb::handle descriptor_for(DType dtype) {
  static std::array<nb::handle, dtype_count> known;
  nb::handle& descriptor = known[static_cast<std::size_t>(dtype)];
  if (!descriptor.is_valid()) {
    const bool extended = dtype == DType::bfloat16 || dtype >= DType::float8_e4m3fn;
    // Importing ml_dtypes teaches NumPy these names.
    if (extended) nb::module_::import_("ml_dtypes");
    descriptor = forever(nb::module_::import_("numpy").attr("dtype")(name_of(dtype).data()));
  }
  return descriptor;
}

/// Nothing if the elements are byte-swapped or misaligned.
std::optional<Tensor> view(const ArrayFields& array, DType dtype) {
  const std::int64_t element = size_of(dtype);
  const int shift = __builtin_ctzl(static_cast<std::uint64_t>(element));
  auto address_bits = reinterpret_cast<std::int64_t>(array.data);
  Dims shape;
  Dims strides;
  for (int axis = 0; axis < array.rank; ++axis) {
    shape.push_back(array.shape[axis]);
    strides.push_back(array.byte_strides[axis] >> shift);
    if (array.shape[axis] > 1) address_bits |= array.byte_strides[axis];
  }
  if (array.descriptor->byte_order == '>' || (address_bits & (element - 1)) != 0)
    return std::nullopt;
  return Tensor::from_pointer(array.data, shape, strides, dtype);
}

class NumpyLibrary final : public Library {
 public:
  Tensor read(nb::handle array, const ArrayUse& use) const override {
    if (!array.type().is(array_type)) array = as_plain_array(array, use);
    const DType dtype = dtype_of_array(array, use);
    use.require_rank(fields(array).rank);
    if ((fields(array).flags & writable_flag) == 0) use.forbid_writing("read-only");
    if (std::optional<Tensor> tensor = view(fields(array), dtype)) return *std::move(tensor);
    const nb::handle copy = use.kept.emplace_back(foreign("native_copy")(array));
    use.copied("misaligned or byte-swapped", [array, copy] { foreign("copy_back")(array, copy); });
    return view(fields(copy), dtype).value();
  }

  bool describe(nb::handle array, std::pmr::vector<std::int64_t>& words) const override {
    if (!array.type().is(array_type)) return false;
    const ArrayFields& own = fields(array);
    words.push_back(reinterpret_cast<std::int64_t>(own.descriptor->scalar_type));
    words.push_back(own.rank);
    words.insert(words.end(), own.shape, own.shape + own.rank);
    return true;
  }

  // NumPy asks for huge pages by itself.
  Array empty(nb::handle /*like*/, const Dims& shape, const Dims& strides, DType dtype,
              Device /*device*/) const override {
    const bool plain = strides == row_major_strides(shape) || std::ranges::count(shape, 0) > 0;
    nb::object array = plain ? array_type(to_tuple(shape), descriptor_for(dtype))
                             : array_type(to_tuple(shape), descriptor_for(dtype), nb::none(), 0,
                                          to_tuple(strides, size_of(dtype)));
    const char* data = fields(array).data;
    return {std::move(array), Tensor::from_pointer(data, shape, strides, dtype)};
  }

 private:
  static nb::handle as_plain_array(nb::handle array, const ArrayUse& use) {
    const nb::object masked = nb::steal(loaded_attribute("numpy.ma", "MaskedArray"));
    if (has_type(array, masked)) {
      use.refuse(Error::Kind::type, "is a masked array, whose mask would be ignored");
    }
    if (has_type(array, array_type)) {
      if (array.type().attr("__array_ufunc__").is(array_type.attr("__array_ufunc__"))) return array;
      use.refuse_subclass(array, "__array_ufunc__", "np.asarray of it");
    }
    use.forbid_writing("a scalar");
    return use.kept.emplace_back(nb::module_::import_("numpy").attr("asarray")(array));
  }
};

}  // namespace

bool is_numpy_array(nb::handle object) {
  if (!array_type.is_valid()) array_type = loaded_attribute("numpy", "ndarray");
  if (!scalar_type.is_valid()) scalar_type = loaded_attribute("numpy", "generic");
  return has_type(object, array_type) || has_type(object, scalar_type);
}

const Library& numpy_library() {
  static const NumpyLibrary library;
  static bool is_new_enough = false;
  if (!is_new_enough) require_version("numpy");
  is_new_enough = true;
  return library;
}

}  // namespace tilery::python
