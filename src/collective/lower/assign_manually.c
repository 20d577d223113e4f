/* Makes the threadblocks that the author's labels name, and refuses labels that no runtime could honour. */
#include "base/text.h"
#include "collective/lower/lowering.h"

/* The first moves to give a block each of its properties, for messages. */
typedef struct {
    int label;
    const Move *sending, *receiving;
    const Move *channel_hint;
    int leader; /* blocks that a transfer links must share a channel; the leader keeps the hint */
} Label;

typedef struct {
    Lowering *lowering;
    Context *ctx;
    NumberMap block_numbers;
    VEC(Label) labels;
} Labeller;

static Pos pos_of(const Labeller *labeller, const Move *move) {
    return site_pos(&labeller->lowering->program->sites, move->transfer->site);
}

/* " (line 12)", where the other transfer has a line of its own. */
static const char *elsewhere(const Labeller *labeller, const Move *other, const Move *move) {
    const Pos pos = pos_of(labeller, other), here = pos_of(labeller, move);
    if (!pos.line || (pos.source == here.source && pos.line == here.line)) return "";
    return pos.source == here.source ? format(labeller->ctx, " (line %d)", pos.line)
                                     : format(labeller->ctx, " (%s:%d)", pos.source->path, pos.line);
}

static int block_labelled(Labeller *labeller, int rank, int label) {
    int *block = number_map_at(labeller->ctx, &labeller->block_numbers, key_of_two(rank, label), NONE);
    if (*block == NONE) {
        *block = add_block(labeller->lowering, rank, 0);
        PUSH(labeller->ctx, labeller->labels, (Label){.label = label, .leader = *block});
    }
    return *block;
}

static Label *leader_of(const Labeller *labeller, int block) {
    Label *labels = labeller->labels.at;
    while (labels[block].leader != block) block = labels[block].leader = labels[labels[block].leader].leader;
    return &labels[block];
}

static void claim_ends(const Labeller *labeller, const Move *move, Label *sender, Label *receiver) {
    if (!sender->sending) sender->sending = move;
    if (!receiver->receiving) receiver->receiving = move;
    if (move_receiver(sender->sending) != move_receiver(move))
        fail(
            labeller->ctx, STATUS_INPUT, pos_of(labeller, move),
            "threadblock %d of rank %d sends to rank %d%s and to rank %d, but it can have only one send peer",
            sender->label, move_sender(move), move_receiver(sender->sending),
            elsewhere(labeller, sender->sending, move), move_receiver(move));
    if (move_sender(receiver->receiving) != move_sender(move))
        fail(labeller->ctx, STATUS_INPUT, pos_of(labeller, move),
             "threadblock %d of rank %d receives from rank %d%s and from rank %d, but it can have only one "
             "receive peer",
             receiver->label, move_receiver(move), move_sender(receiver->receiving),
             elsewhere(labeller, receiver->receiving, move), move_sender(move));
}

static void agree_on_channel(const Labeller *labeller, const Move *move, Label *leader, const Move *hint) {
    if (!hint) return;
    if (!leader->channel_hint) leader->channel_hint = hint;
    const Move *known = leader->channel_hint;
    if (known->transfer->hints.channel != hint->transfer->hints.channel)
        fail(
            labeller->ctx, STATUS_INPUT, pos_of(labeller, move),
            "threadblock %d of rank %d and threadblock %d of rank %d would use both channel %d%s and channel "
            "%d%s, but a threadblock has only one",
            move->transfer->hints.send_block, move_sender(move), move->transfer->hints.recv_block,
            move_receiver(move), known->transfer->hints.channel, elsewhere(labeller, known, move),
            hint->transfer->hints.channel, elsewhere(labeller, hint, move));
}

static void label_move(Labeller *labeller, int number) {
    const Move *move = &labeller->lowering->moves[number];
    const Hints hints = move->transfer->hints;
    const int sender = block_labelled(labeller, move_sender(move), hints.send_block);
    if (move_is_local(move)) {
        labeller->lowering->local_block[number] = sender;
        return;
    }
    const int receiver = block_labelled(labeller, move_receiver(move), hints.recv_block);
    claim_ends(labeller, move, &labeller->labels.at[sender], &labeller->labels.at[receiver]);
    Label *leader = leader_of(labeller, sender), *other = leader_of(labeller, receiver);
    agree_on_channel(labeller, move, leader, other->channel_hint);
    agree_on_channel(labeller, move, leader, hints.channel == NO_HINT ? NULL : move);
    other->leader = leader->leader;
}

static void require_sole_user(const Labeller *labeller, const Move *move, int user, int block, bool sends) {
    if (user == block) return;
    const Label *first = &labeller->labels.at[user];
    const Lane *lane = &labeller->lowering->blocks.at[block];
    fail(labeller->ctx, STATUS_INPUT, pos_of(labeller, move),
         "threadblocks %d%s and %d of rank %d both %s rank %d on channel %d, but each end of a connection "
         "belongs to one threadblock; give them different channels",
         first->label, elsewhere(labeller, sends ? first->sending : first->receiving, move),
         labeller->labels.at[block].label, lane->rank, sends ? "send to" : "receive from",
         sends ? move_receiver(move) : move_sender(move), lane->channel);
}

static void connect_move(Labeller *labeller, NumberMap *numbers, Move *move) {
    Lowering *lowering = labeller->lowering;
    const int from = move_sender(move), to = move_receiver(move);
    const int sender = block_labelled(labeller, from, move->transfer->hints.send_block);
    const int receiver = block_labelled(labeller, to, move->transfer->hints.recv_block);
    const int channel = lowering->blocks.at[sender].channel;
    move->connection = *number_map_at(labeller->ctx, numbers, key_of_two(from * MAX_RANKS + to, channel),
                                      lowering->connections.count);
    if (move->connection == lowering->connections.count)
        PUSH(lowering->ctx, lowering->connections, (Connection){from, to, channel, sender, receiver});
    const Connection *connection = &lowering->connections.at[move->connection];
    require_sole_user(labeller, move, connection->send_block, sender, true);
    require_sole_user(labeller, move, connection->recv_block, receiver, false);
    lowering->blocks.at[sender].out = lowering->blocks.at[receiver].in = move->connection;
}

void assign_manually(Lowering *lowering) {
    Labeller labeller = {.lowering = lowering, .ctx = context_child(lowering->ctx)};
    lowering->local_block = NEW_ARRAY(lowering->ctx, int, lowering->move_count);
    for (int move = 0; move < lowering->move_count; move++) label_move(&labeller, move);
    for (int block = 0; block < labeller.labels.count; block++) {
        const Move *hint = leader_of(&labeller, block)->channel_hint;
        if (hint) lowering->blocks.at[block].channel = hint->transfer->hints.channel;
    }
    NumberMap numbers = {0};
    for (Move *move = lowering->moves; move < lowering->moves + lowering->move_count; move++)
        if (!move_is_local(move)) connect_move(&labeller, &numbers, move);
    context_free(labeller.ctx);
}
