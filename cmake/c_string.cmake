# Sets `variable` to the bytes of a file as a C string literal, over as many lines as it takes.
function(read_as_c_string path variable)
    string(REPEAT "." 96 one_line)
    file(READ "${path}" bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(REGEX REPLACE "(${one_line})" "\\1\"\n    \"" bytes "${bytes}")
    set(${variable} "\"${bytes}\"" PARENT_SCOPE)
endfunction()
