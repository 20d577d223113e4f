# Writes the C file OUTPUT with a hash of the files that INPUTS lists.
file(STRINGS "${INPUTS}" paths ENCODING UTF-8)
set(hashes "")
foreach(path IN LISTS paths)
    file(SHA256 "${path}" hash)
    string(APPEND hashes "${hash}")
endforeach()
string(SHA256 id "${hashes}")
file(WRITE "${OUTPUT}" "#include \"base/build_id.h\"\n\nconst char build_id[] = \"${id}\";\n")
