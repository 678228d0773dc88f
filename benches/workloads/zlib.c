// Compresses generated text in each of zlib's ways, and checks that it comes back.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "zlib.h"

enum { WORDS = 4096, LONGEST_WORD = 12, BYTES_PER_STEP = 150000, GZIP_WINDOW = 15 + 16 };

static unsigned random_below(unsigned bound) {
  static unsigned long state = 1;
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 33) % bound;
}

static void write_text(unsigned char *text, size_t size) {
  static char words[WORDS][LONGEST_WORD + 1];
  for (int word = 0; word < WORDS; word++)
    for (int length = 2 + random_below(LONGEST_WORD - 1); length-- > 0;)
      words[word][length] = length ? 'a' + random_below(26) : ' ';
  for (size_t at = 0; at < size;)
    for (const char *letter = words[random_below(1 + random_below(WORDS))]; *letter && at < size;)
      text[at++] = *letter++;
}

static void require(int holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "%s failed\n", what);
    exit(1);
  }
}

static void round_trip(unsigned char *text, size_t size, int level, int strategy) {
  size_t room = 2 * size;
  unsigned char *packed = malloc(room), *unpacked = malloc(size);

  z_stream in = {.next_in = text, .avail_in = size, .next_out = packed, .avail_out = room};
  require(deflateInit2(&in, level, Z_DEFLATED, GZIP_WINDOW, 8, strategy) == Z_OK, "deflateInit2");
  require(deflate(&in, Z_FINISH) == Z_STREAM_END && deflateEnd(&in) == Z_OK, "deflate");

  z_stream out = {.next_in = packed, .avail_in = in.total_out, .next_out = unpacked, .avail_out = size};
  require(inflateInit2(&out, GZIP_WINDOW) == Z_OK, "inflateInit2");
  require(inflate(&out, Z_FINISH) == Z_STREAM_END && inflateEnd(&out) == Z_OK, "inflate");
  require(out.total_out == size && memcmp(text, unpacked, size) == 0, "the comparison");

  printf("level %d, strategy %d: %lu bytes, crc %08lx, adler %08lx\n", level, strategy, in.total_out,
         crc32(0, packed, in.total_out), adler32(1, packed, in.total_out));
  free(packed);
  free(unpacked);
}

int main(int argc, char **argv) {
  size_t size = (size_t)BYTES_PER_STEP * (argc > 1 ? atoi(argv[1]) : 1);
  unsigned char *text = malloc(size);
  write_text(text, size);
  for (int level = 0; level <= 9; level += 3)
    round_trip(text, size, level, Z_DEFAULT_STRATEGY);
  for (int strategy = Z_FILTERED; strategy <= Z_FIXED; strategy++)
    round_trip(text, size, 6, strategy);
  free(text);
  puts("done");
}
