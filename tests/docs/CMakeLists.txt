# The manual's C++. tests/python/docs has its Python, its commands and its links.

tilery_add_example(readme readme.cpp)
tilery_add_test(docs LIBRARY language_test.cpp library_test.cpp)
add_test(NAME docs_blocks COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
                                  -P ${CMAKE_CURRENT_SOURCE_DIR}/blocks.cmake)
