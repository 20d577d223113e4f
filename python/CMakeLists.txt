# The extension plait._native. It holds the whole library, so the package needs no libplait beside it.
find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(plait_python MODULE ${sources})
target_include_directories(plait_python PRIVATE ../include)
target_link_libraries(plait_python PRIVATE Python::Module $<LINK_ONLY:plait_core>)
target_link_options(plait_python PRIVATE LINKER:--exclude-libs,ALL)

# One build serves every Python from 3.10 on, but for the free-threaded ones.
if(Python_VERSION VERSION_GREATER_EQUAL 3.10 AND NOT Python_SOABI MATCHES "^cpython-[0-9]+t")
    target_compile_definitions(plait_python PRIVATE Py_LIMITED_API=0x030A0000)
    set(abi abi3)
else()
    set(abi ${Python_SOABI})
endif()
set(package "${CMAKE_CURRENT_BINARY_DIR}/plait")
set_target_properties(plait_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX ".${abi}.so"
    LIBRARY_OUTPUT_DIRECTORY "${package}")

if(SKBUILD)
    install(TARGETS plait_python DESTINATION plait COMPONENT python)
else()
    # With links to the sources beside the extension, PYTHONPATH=BUILD/python runs the package uninstalled.
    file(MAKE_DIRECTORY "${package}")
    file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/plait" plait/*.py plait/*/__init__.py)
    foreach(entry IN LISTS entries)
        string(REGEX REPLACE "/.*" "" entry "${entry}")
        file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/plait/${entry}" "${package}/${entry}" SYMBOLIC)
    endforeach()

    # Python can load an extension that has ASan only if ASan's library was loaded first. The tests read this.
    set(preload "")
    if(PLAIT_SANITIZE MATCHES "address")
        set(runtime libasan.so)
        if(CMAKE_C_COMPILER_ID MATCHES "Clang")
            set(runtime libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so)
        endif()
        execute_process(COMMAND "${CMAKE_C_COMPILER}" -print-file-name=${runtime} OUTPUT_VARIABLE preload)
    endif()
    file(WRITE "${CMAKE_CURRENT_BINARY_DIR}/preload.txt" "${preload}")
endif()
