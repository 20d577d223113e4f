/* One pass over the sums, oldest first, interns each by its operands' twins and adds up their prints. */
#include "collective/prove/sums.h"

#include "base/number_map.h"
#include "base/table.h"

/* A prime, so that doubling never wears a print down to 0. */
static const uint64_t PRINT_MODULUS = (UINT64_C(1) << 63) - 25;

Content sum_twin(const SumIndex *index, Content content) {
    const Contents *contents = index->contents;
    return content_is_sum(contents, content) ? index->twins[content - contents_first_sum(contents)] : content;
}

uint64_t sum_print(const SumIndex *index, Content content) {
    const Contents *contents = index->contents;
    if (content_is_sum(contents, content)) return index->prints[content - contents_first_sum(contents)];
    const Origin origin = content_origin(contents, content);
    return hash_mix(hash_mix(0, key_of_two(origin.rank, origin.index)), 0) % PRINT_MODULUS;
}

static uint64_t operands_key(const SumIndex *index, Content sum) {
    const ContentSum operands = content_operands(index->contents, sum);
    const Content left = sum_twin(index, operands.left), right = sum_twin(index, operands.right);
    return left < right ? key_of_two(left, right) : key_of_two(right, left);
}

SumIndex sums_index(Context *ctx, const Contents *contents) {
    const int count = contents->sums.count;
    SumIndex index = {contents, NEW_ARRAY(ctx, Content, count), NEW_ARRAY(ctx, uint64_t, count)};
    size_t slots = 1;
    while (slots < 2 * (size_t)count) slots *= 2;
    Context *work = context_child(ctx);
    Content *table = NEW_ARRAY(work, Content, slots); /* a quarter of the size of a NumberMap */
    for (int number = 0; number < count; number++) {
        PROGRESS(ctx, "comparing sums", number, count);
        const ContentSum operands = contents->sums.at[number];
        const Content sum = contents_first_sum(contents) + number;
        const uint64_t key = operands_key(&index, sum);
        size_t slot = hash_mix(hash_mix(0, key), 0) & (slots - 1);
        while (table[slot] && operands_key(&index, table[slot]) != key) slot = (slot + 1) & (slots - 1);
        if (!table[slot]) table[slot] = sum;
        index.twins[number] = table[slot];
        index.prints[number] =
            (sum_print(&index, operands.left) + sum_print(&index, operands.right)) % PRINT_MODULUS;
    }
    context_free(work);
    return index;
}
