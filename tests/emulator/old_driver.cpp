// A libcuda.so.1 that only reports its version, which is too old for lehr.
extern "C" [[gnu::visibility("default")]] int cuDriverGetVersion(  // NOLINT(*-identifier-naming)
    int* version) {
  *version = 11040;
  return 0;
}
