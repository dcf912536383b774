# Libraries that the tests load: a real custom-op library, and fakes of GPU drivers.
foreach(name custom_ops fake_vulkan_gpu fake_cuda_driver fake_cuda_calls)
  add_library(${name} MODULE programs/${name}.cpp)
  target_include_directories(${name} SYSTEM PRIVATE ${ORT_INCLUDE_DIR})
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  make_standalone(${name})
endforeach()
set_target_properties(fake_cuda_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.fake)

target_link_options(fake_cuda_driver PRIVATE LINKER:-soname,libcuda.so.1)

find_package(GTest REQUIRED)
file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE FAKE_CUDA_DRIVER="$<TARGET_FILE:fake_cuda_driver>")
target_link_libraries(unit_tests PRIVATE commands_layer GTest::gtest_main)
add_dependencies(unit_tests fake_cuda_driver)
