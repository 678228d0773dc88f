# The package has the version of the TypeART interface that it implements, since that is what its users ask for.
# Without a version it is 1.9's.
if(PACKAGE_FIND_VERSION_MAJOR GREATER_EQUAL 2)
  set(PACKAGE_VERSION 2.0)
else()
  set(PACKAGE_VERSION 1.9.1)
endif()
if(PACKAGE_FIND_VERSION VERSION_LESS_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_COMPATIBLE TRUE)
endif()
if(PACKAGE_FIND_VERSION VERSION_EQUAL PACKAGE_VERSION)
  set(PACKAGE_VERSION_EXACT TRUE)
endif()
