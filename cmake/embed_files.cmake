# Writes the C file OUTPUT with the text of each file that INPUTS lists, as the arrays PREFIX_NAME that
# `header` declares.
file(STRINGS "${INPUTS}" paths ENCODING UTF-8)
string(REPEAT "." 96 one_line)
set(code "#include \"${header}\"\n")
foreach(path IN LISTS paths)
    get_filename_component(name "${path}" NAME)
    string(MAKE_C_IDENTIFIER "${prefix}_${name}" name)
    file(READ "${path}" bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(REGEX REPLACE "(${one_line})" "\\1\"\n    \"" bytes "${bytes}")
    string(APPEND code "\nconst char ${name}[] =\n    \"${bytes}\";\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}")
