# Writes OUTPUT, a C++ file that defines VARIABLE (see src/runtime/embedded.hpp) to hold FILES, whose
# names are relative to ROOT.

set(rows "")
foreach(name IN LISTS FILES)
  file(READ ${ROOT}/${name} text)
  string(APPEND rows "{\"${name}\", R\"embedded_file(${text})embedded_file\"},\n")
endforeach()
string(SHA256 digest "${rows}")
file(WRITE ${OUTPUT} "#include \"runtime/embedded.hpp\"
namespace tilery::detail {
static const EmbeddedFile files[] = {
${rows}};
const EmbeddedFolder ${VARIABLE} = {files, \"${digest}\"};
}
")
