from collectors.source.file import SourceFile
from collectors.source.items import items_in

SOURCE = b"""\
#define TILE \\
  8
namespace a { extern "C" {
constexpr int kRows = f(2), kColumns = 4;
typedef struct { int x; } Point;
using real = float;
template <int N = 4>
__global__ void __launch_bounds__(256) gemm(int n) {
#if A
  if (n) {
#else
  if (!n) {
#endif
  }
}
} }
struct alignas(16) Pack : Base { int get() { return 1; } };
enum Mode { kFast, kExact };
__constant__ float weights[TILE];
"""


def test_a_file_is_split_into_what_it_defines():
    assert [item[:3] for item in items_in(SourceFile("a.cu", SOURCE))] == [
        (1, 2, ("TILE",)),
        (4, 4, ("kRows", "kColumns")),
        (5, 5, ("Point",)),
        (6, 6, ("real",)),
        (7, 15, ("gemm",)),
        (17, 17, ("Pack",)),
        (18, 18, ("Mode", "kFast", "kExact")),
        (19, 19, ("weights",)),
    ]
