# The extension plait._native. It holds the whole library, so the package needs no libplait beside it.
find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(plait_python MODULE ${sources})
target_include_directories(plait_python PRIVATE ../include)
target_link_libraries(plait_python PRIVATE Python::Module $<LINK_ONLY:plait_core>)
target_link_options(plait_python PRIVATE LINKER:--exclude-libs,ALL)

# One build serves every Python from 3.11 on, whose stable interface has the buffer protocol, but for the
# free-threaded ones.
if(Python_VERSION VERSION_GREATER_EQUAL 3.11 AND NOT Python_SOABI MATCHES "^cpython-[0-9]+t")
    target_compile_definitions(plait_python PRIVATE Py_LIMITED_API=0x030B0000)
    set(abi abi3)
else()
    set(abi ${Python_SOABI})
endif()
set(package "${CMAKE_CURRENT_BINARY_DIR}/plait")
set_target_properties(plait_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX ".${abi}.so"
    LIBRARY_OUTPUT_DIRECTORY "${package}")

if(SKBUILD)
    install(TARGETS plait_python DESTINATION plait COMPONENT python)
    install(TARGETS plait_command DESTINATION "${SKBUILD_SCRIPTS_DIR}" COMPONENT python)
else()
    # With links to the sources beside the extension, PYTHONPATH=BUILD/python runs the package uninstalled.
    file(MAKE_DIRECTORY "${package}")
    file(GLOB entries CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/plait" plait/*.py plait/*/__init__.py)
    foreach(entry IN LISTS entries)
        string(REGEX REPLACE "/.*" "" entry "${entry}")
        file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/plait/${entry}" "${package}/${entry}" SYMBOLIC)
    endforeach()

    # PyTorch finds the package by its entry points, so those of pyproject.toml lie beside it as in a wheel.
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../pyproject.toml)
    file(READ ../pyproject.toml project)
    string(REGEX MATCHALL "project\\.entry-points\\.[^\n]+\n[^\n]+" groups "${project}")
    string(REGEX REPLACE "project\\.entry-points\\.([^\n]+\n[^\n;]+);?" "[\\1\n" groups "${groups}")
    string(REPLACE "\"" "" groups "${groups}")
    set(metadata "${CMAKE_CURRENT_BINARY_DIR}/plait.dist-info")
    file(WRITE "${metadata}/entry_points.txt" "${groups}")
    file(WRITE "${metadata}/METADATA" "Metadata-Version: 2.1\nName: plait\nVersion: ${PROJECT_VERSION}\n")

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
