# Run as a script: writes OUTPUT, a source file that holds the text of FILES under their paths from ROOT.
# The literals carry their length, since Clang will not count so many characters at compile time.
set(rows "")
foreach(path IN LISTS FILES)
  file(READ "${ROOT}/${path}" text)
  string(APPEND rows "{\"${path}\", R\"embedded(${text})embedded\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include \"passes/target/embedded_files.h\"
namespace tensoropt {
std::span<const EmbeddedFile> embedded_files() {
  using std::string_view_literals::operator\"\"sv;
  static constexpr EmbeddedFile kFiles[] = {${rows}};
  return kFiles;
}
}
")
