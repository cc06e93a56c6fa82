# The standard header that declares each name. A test compiles every pair.
cstdint: int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t intptr_t uintptr_t INT32_MAX INT64_MAX UINT32_MAX UINT64_MAX SIZE_MAX
cfloat: FLT_MAX FLT_MIN FLT_EPSILON DBL_MAX DBL_MIN DBL_EPSILON
climits: INT_MAX INT_MIN UINT_MAX LONG_MAX LLONG_MAX ULONG_MAX ULLONG_MAX SHRT_MAX CHAR_BIT
cstddef: size_t ptrdiff_t
cstdio: printf fprintf snprintf sprintf sscanf FILE stderr stdout fopen fflush puts
cstdlib: malloc calloc realloc free exit abort atoi atof getenv rand srand EXIT_FAILURE EXIT_SUCCESS
cstring: memcpy memset memcmp strlen strcmp strncmp strcpy strerror
cmath: INFINITY NAN M_PI std::isnan std::isinf std::isfinite std::sqrt std::floor std::ceil std::pow
cassert: assert
ctime: clock_t CLOCKS_PER_SEC
unistd.h: usleep getpid
limits: std::numeric_limits
algorithm: std::sort std::min std::max std::find std::find_if std::fill std::copy std::transform std::reverse std::all_of std::any_of std::min_element std::max_element std::remove_if
numeric: std::accumulate std::iota std::partial_sum
functional: std::function std::bind
memory: std::shared_ptr std::unique_ptr std::make_shared std::make_unique
stdexcept: std::runtime_error std::logic_error std::invalid_argument std::out_of_range
iostream: std::cout std::cerr std::endl
sstream: std::stringstream std::istringstream std::ostringstream
fstream: std::fstream std::ifstream std::ofstream
iomanip: std::setw std::setprecision
string: std::string std::to_string
vector: std::vector
array: std::array
map: std::map
set: std::set
unordered_map: std::unordered_map
tuple: std::tuple std::tie
utility: std::exchange std::pair
mutex: std::mutex std::lock_guard std::call_once
thread: std::thread
atomic: std::atomic
