# Writes the C file OUTPUT with the text of each file that INPUTS lists, as the arrays PREFIX_NAME that
# `header` declares.
include("${CMAKE_CURRENT_LIST_DIR}/c_string.cmake")
file(STRINGS "${INPUTS}" paths ENCODING UTF-8)
set(code "#include \"${header}\"\n")
foreach(path IN LISTS paths)
    get_filename_component(name "${path}" NAME)
    string(MAKE_C_IDENTIFIER "${prefix}_${name}" name)
    read_as_c_string("${path}" literal)
    string(APPEND code "\nconst char ${name}[] =\n    ${literal};\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}")
