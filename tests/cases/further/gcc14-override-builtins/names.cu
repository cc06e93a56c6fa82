#include <type_traits>
#include <string>
#include <vector>
std::vector<std::string> names() { return {"x", "y"}; }
