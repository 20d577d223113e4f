# Each test_*.c is a program of cmocka tests. The other C files are support that they share.
find_path(CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(CMOCKA_LIBRARY cmocka REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS *.c)
file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
list(FILTER support_sources EXCLUDE REGEX "/test_[^/]*$")

add_library(test_base INTERFACE)
target_include_directories(test_base SYSTEM INTERFACE "${CMOCKA_INCLUDE_DIR}")
target_link_libraries(test_base INTERFACE plait_core "${CMOCKA_LIBRARY}")
target_compile_definitions(test_base INTERFACE PLAIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
if(support_sources)
    add_library(test_support STATIC ${support_sources})
    target_link_libraries(test_support PUBLIC test_base)
else()
    add_library(test_support ALIAS test_base)
endif()

foreach(source IN LISTS test_sources)
    get_filename_component(name "${source}" NAME_WE)
    add_executable(${name} "${source}")
    target_link_libraries(${name} PRIVATE test_support)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "PLAIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")
endforeach()

# Not a test of its own: tests/random_programs runs it.
add_executable(run_every_pass ../random_programs/run_every_pass.c)
target_link_libraries(run_every_pass PRIVATE plait_core)
