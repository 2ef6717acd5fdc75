"""Content as its difference from similar content: zstd, with the other as its dictionary."""

import zstandard

_MAX_WINDOW_LOG = 31


def difference(whole: bytes, content: bytes) -> bytes:
    size_log = (len(whole) + len(content)).bit_length()
    # The tables must index all of the dictionary, or most of it is never matched.
    parameters = zstandard.ZstdCompressionParameters.from_level(
        3,
        window_log=min(max(size_log, 10), _MAX_WINDOW_LOG),
        hash_log=min(max(size_log - 3, 10), 24),
        chain_log=min(max(size_log - 4, 10), 23),
        write_content_size=True,
    )
    return zstandard.ZstdCompressor(dict_data=_dictionary(whole), compression_params=parameters).compress(
        content
    )


def apply_difference(whole: bytes, data: bytes) -> bytes:
    reader = zstandard.ZstdDecompressor(_dictionary(whole), max_window_size=1 << _MAX_WINDOW_LOG)
    return reader.decompress(data)


def _dictionary(whole: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(whole, zstandard.DICT_TYPE_RAWCONTENT)
