cmake_minimum_required(VERSION 3.18)
file(STRINGS include/plait/plait.h version_line REGEX "^#define PLAIT_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/plait/plait.h)
project(plait VERSION ${version} DESCRIPTION "A compiler for tensor programs and collective algorithms" LANGUAGES C)
include(GNUInstallDirs)

option(PLAIT_WERROR "Treat compiler warnings as errors" OFF)
option(PLAIT_TESTS "Build the unit tests, which need cmocka" OFF)
option(PLAIT_PYTHON "Build the Python package, for the Python that Python_EXECUTABLE names" OFF)
set(PLAIT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off)
if(PLAIT_WERROR)
    add_compile_options(-Werror)
endif()
if(PLAIT_SANITIZE)
    add_compile_options(-fsanitize=${PLAIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${PLAIT_SANITIZE})
endif()

find_package(ZLIB REQUIRED)
find_package(EXPAT REQUIRED)
find_package(Threads REQUIRED)
find_path(JANSSON_INCLUDE_DIR jansson.h REQUIRED)
find_library(JANSSON_LIBRARY jansson REQUIRED)
include_directories(SYSTEM "${JANSSON_INCLUDE_DIR}")
set(system_libraries ZLIB::ZLIB EXPAT::EXPAT "${JANSSON_LIBRARY}" Threads::Threads ${CMAKE_DL_LIBS} m)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS src/*.h include/*.h)
file(GLOB library_sources CONFIGURE_DEPENDS lib/*.plait)
file(GLOB_RECURSE runtime_sources CONFIGURE_DEPENDS runtime/*.c)
list(REMOVE_ITEM core_sources ${cli_sources})
list(FILTER runtime_sources EXCLUDE REGEX "/runtime/mpi/")

# Makes generated/NAME.c from the given files with the script cmake/NAME.cmake.
function(generate_source name)
    set(script "${PROJECT_SOURCE_DIR}/cmake/${name}.cmake")
    set(output "${PROJECT_BINARY_DIR}/generated/${name}.c")
    set(list_file "${PROJECT_BINARY_DIR}/generated/${name}.txt")
    string(REPLACE ";" "\n" inputs "${ARGN}")
    file(GENERATE OUTPUT "${list_file}" CONTENT "${inputs}")
    add_custom_command(OUTPUT "${output}"
        COMMAND ${CMAKE_COMMAND} "-DINPUTS=${list_file}" "-DOUTPUT=${output}" -P "${script}"
        DEPENDS "${script}" "${list_file}" ${ARGN} VERBATIM)
    target_sources(plait_objects PRIVATE "${output}")
endfunction()

set_source_files_properties(runtime/arithmetic.c PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math")
add_library(plait_objects OBJECT ${core_sources} ${runtime_sources})
target_include_directories(plait_objects PRIVATE src include .)
target_compile_options(plait_objects PRIVATE -ffunction-sections -fdata-sections -fno-semantic-interposition)
target_link_libraries(plait_objects PRIVATE ${system_libraries})
generate_source(build_id ${core_sources} ${headers} ${library_sources})
generate_source(library_files ${library_sources})
file(GLOB page_sources CONFIGURE_DEPENDS src/target/timeline/page/*)
generate_source(page_files ${page_sources})
file(GLOB mpi_templates CONFIGURE_DEPENDS src/target/mpi/templates/*)
generate_source(mpi_templates ${mpi_templates})

# Everything but the command, with its internal headers: what the command and the unit tests link.
add_library(plait_core STATIC $<TARGET_OBJECTS:plait_objects>)
target_include_directories(plait_core PUBLIC src include .)
target_link_libraries(plait_core PUBLIC ${system_libraries})

# The same code for other programs, which see the public API alone.
add_library(plait_shared SHARED $<TARGET_OBJECTS:plait_objects>)
add_library(plait::plait ALIAS plait_shared)
target_include_directories(plait_shared INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(plait_shared PRIVATE ${system_libraries})
set_target_properties(plait_shared PROPERTIES OUTPUT_NAME plait EXPORT_NAME plait
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# Only what a running program needs: the communicator, and the compiler of collectives behind it.
set(comm_exports "${PROJECT_SOURCE_DIR}/runtime/exports.map")
add_library(plait_comm SHARED $<TARGET_OBJECTS:plait_objects>)
add_library(plait::comm ALIAS plait_comm)
target_include_directories(plait_comm INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(plait_comm PRIVATE ${system_libraries})
target_link_options(plait_comm PRIVATE "LINKER:--gc-sections,--as-needed,--version-script=${comm_exports}")
set_target_properties(plait_comm PROPERTIES EXPORT_NAME comm LINK_DEPENDS "${comm_exports}"
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

add_executable(plait_command ${cli_sources})
target_link_libraries(plait_command PRIVATE plait_core)
set_target_properties(plait_command PROPERTIES OUTPUT_NAME plait)
install(TARGETS plait_command)

include(cmake/mpi.cmake)
include(cmake/install.cmake)
if(PLAIT_PYTHON)
    add_subdirectory(python)
endif()
if(PLAIT_TESTS)
    enable_testing()
    add_subdirectory(tests/unit)
    add_subdirectory(tests/comm)
endif()
