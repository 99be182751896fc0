#include "device/cpu/kernels/strings/regex/automaton.h"

#include "common/base/macros.h"
#include "common/base/utf8.h"
#include "device/op.h"

enum {
    MAX_STATES = 1 << 20,
    MAX_TRAILING = 3, /* bytes of a character after its first */
    WORK_BETWEEN_CHECKS = 1 << 16,
};

typedef enum {
    ACCEPT,
    TAKE_BYTE,
    TAKE_ANY_BYTE,
    /* Tests a whole character, but takes only its first byte. The three states before this one
     * take one, two and three more bytes. */
    TAKE_MEMBER,
    FORK, /* `next` is preferred to `value` */
    CHECK_ANCHOR,
    SAVE_OFFSET,
} action;

typedef struct {
    action action;
    uint32_t next, value;
} state;

typedef struct {
    const USet *set;
    bool has_ascii[0x80];
    /* If it has all the others, RE2 also takes overlong forms and those that are out of range. */
    bool has_all_others, has_any_other;
} character_class;

struct hr_automaton {
    HR_VECTOR(state) states;
    HR_VECTOR(character_class) classes;
    uint32_t start;
    bool may_begin[0x100]; /* a match, anywhere but at the ends of the text */
};

HR_DEFINE_AUTO(hr_automaton, hr_automaton_free)

/* Compiling goes from back to front: *entry is where what follows begins, and is moved forward. */

static hr_status prepend(hr_automaton *automaton, action what, uint32_t value, uint32_t *entry) {
    HR_REQUIRE(automaton->states.count < MAX_STATES, "it is too large");
    HR_TRY(HR_VECTOR_PUSH(&automaton->states, (state){what, *entry, value}));
    *entry = (uint32_t)automaton->states.count - 1;
    return HR_OK;
}

static hr_status compile(hr_automaton *automaton, const hr_regex_node *node, uint32_t *entry);

static hr_status compile_literal(hr_automaton *automaton, int32_t code, uint32_t *entry) {
    char bytes[1 + MAX_TRAILING];
    for (char *at = hr_utf8_write(bytes, code); at != bytes;)
        HR_TRY(prepend(automaton, TAKE_BYTE, (uint8_t) * --at, entry));
    return HR_OK;
}

static hr_status compile_class(hr_automaton *automaton, const USet *set, uint32_t *entry) {
    character_class class = {.set = set,
                             .has_all_others = uset_containsRange(set, 0x80, HR_MAX_CODE_POINT)};
    int32_t ascii_count = 0;
    for (int code = 0; code < 0x80; code++)
        ascii_count += class.has_ascii[code] = uset_contains(set, code);
    class.has_any_other = uset_size(set) > ascii_count;
    HR_TRY(HR_VECTOR_PUSH(&automaton->classes, class));
    uint32_t trailing = *entry;
    for (int i = 0; i < MAX_TRAILING; i++)
        HR_TRY(prepend(automaton, TAKE_ANY_BYTE, 0, &trailing));
    return prepend(automaton, TAKE_MEMBER, (uint32_t)automaton->classes.count - 1, entry);
}

static state fork_between(uint32_t body, uint32_t exit, bool lazy) {
    return (state){FORK, lazy ? exit : body, lazy ? body : exit};
}

/* Lets what begins at *entry be left out. */
static hr_status compile_bypass(hr_automaton *automaton, uint32_t exit, bool lazy,
                                uint32_t *entry) {
    state fork = fork_between(*entry, exit, lazy);
    *entry = fork.next;
    return prepend(automaton, FORK, fork.value, entry);
}

/* Covers one of the copies that are required, if there are any. */
static hr_status compile_loop(hr_automaton *automaton, const hr_regex_node *node, uint32_t *entry) {
    const hr_regex_node *body = node->parts.items[0];
    uint32_t exit = *entry;
    HR_TRY(prepend(automaton, FORK, 0, entry));
    uint32_t fork = *entry;
    HR_TRY(compile(automaton, body, entry));
    automaton->states.items[fork] = fork_between(*entry, exit, node->lazy);
    if (node->least > 0)
        return HR_OK;
    /* After an empty turn, the fork would have been visited already, and its exit come too late. */
    if (body->may_be_empty)
        return compile_bypass(automaton, exit, node->lazy, entry);
    *entry = fork;
    return HR_OK;
}

static hr_status compile_repeat(hr_automaton *automaton, const hr_regex_node *node,
                                uint32_t *entry) {
    uint32_t exit = *entry;
    bool loops = node->most == HR_REGEX_UNBOUNDED;
    if (loops)
        HR_TRY(compile_loop(automaton, node, entry));
    for (int copy = loops ? node->least - 1 : node->most; copy > 0; copy--) {
        HR_TRY(compile(automaton, node->parts.items[0], entry));
        if (copy > node->least)
            HR_TRY(compile_bypass(automaton, exit, node->lazy, entry));
    }
    return HR_OK;
}

static hr_status compile_choice(hr_automaton *automaton, const hr_regex_node *node,
                                uint32_t *entry) {
    uint32_t exit = *entry;
    HR_TRY(compile(automaton, node->parts.items[node->parts.count - 1], entry));
    for (size_t i = node->parts.count - 1; i-- > 0;) {
        uint32_t later = *entry;
        *entry = exit;
        HR_TRY(compile(automaton, node->parts.items[i], entry));
        HR_TRY(prepend(automaton, FORK, later, entry));
    }
    return HR_OK;
}

static hr_status compile_group(hr_automaton *automaton, const hr_regex_node *body, uint32_t number,
                               uint32_t *entry) {
    HR_TRY(prepend(automaton, SAVE_OFFSET, 2 * number + 1, entry));
    HR_TRY(compile(automaton, body, entry));
    return prepend(automaton, SAVE_OFFSET, 2 * number, entry);
}

static hr_status compile(hr_automaton *automaton, const hr_regex_node *node, uint32_t *entry) {
    switch (node->kind) {
    case HR_REGEX_LITERAL:
        return compile_literal(automaton, node->value, entry);
    case HR_REGEX_CLASS:
        return compile_class(automaton, node->set, entry);
    case HR_REGEX_ANY_BYTE:
        return prepend(automaton, TAKE_ANY_BYTE, 0, entry);
    case HR_REGEX_ANCHOR:
        return prepend(automaton, CHECK_ANCHOR, (uint32_t)node->value, entry);
    case HR_REGEX_CHOICE:
        return compile_choice(automaton, node, entry);
    case HR_REGEX_REPEAT:
        return compile_repeat(automaton, node, entry);
    case HR_REGEX_GROUP:
        return compile_group(automaton, node->parts.items[0], (uint32_t)node->value, entry);
    case HR_REGEX_SEQUENCE:
        break;
    }
    for (size_t i = node->parts.count; i-- > 0;)
        HR_TRY(compile(automaton, node->parts.items[i], entry));
    return HR_OK;
}

static bool may_take(const hr_automaton *automaton, state taker, unsigned byte) {
    if (taker.action != TAKE_MEMBER)
        return taker.action != TAKE_BYTE || taker.value == byte;
    const character_class *class = &automaton->classes.items[taker.value];
    return byte < 0x80 ? class->has_ascii[byte] : class->has_any_other;
}

static hr_status find_first_bytes(hr_automaton *automaton) {
    HR_AUTO_FREE bool *seen = NULL;
    HR_AUTO_FREE uint32_t *pending = NULL;
    HR_TRY(HR_NEW_ARRAY(seen, automaton->states.count));
    HR_TRY(HR_NEW_ARRAY(pending, automaton->states.count + 1));
    pending[0] = automaton->start;
    for (size_t count = 1; count > 0;) {
        uint32_t index = pending[--count];
        state at = automaton->states.items[index];
        if (seen[index] || (at.action == CHECK_ANCHOR && at.value <= HR_TEXT_END))
            continue;
        seen[index] = true;
        if (at.action == FORK)
            pending[count++] = at.value;
        if (at.action >= FORK)
            pending[count++] = at.next;
        else
            for (unsigned byte = 0; byte < 0x100; byte++)
                automaton->may_begin[byte] |= may_take(automaton, at, byte);
    }
    return HR_OK;
}

hr_status hr_automaton_new(const hr_regex_tree *tree, hr_automaton **out) {
    HR_AUTO(hr_automaton) *automaton = NULL;
    HR_TRY(HR_NEW(automaton));
    HR_TRY(prepend(automaton, ACCEPT, 0, &automaton->start));
    HR_TRY(compile_group(automaton, tree->root, 0, &automaton->start));
    HR_TRY(find_first_bytes(automaton));
    *out = HR_MOVE(automaton);
    return HR_OK;
}

void hr_automaton_free(hr_automaton *automaton) {
    if (!automaton)
        return;
    free(automaton->states.items);
    free(automaton->classes.items);
    free(automaton);
}

/* Running. */

/* The paths that have come to one offset, the preferred first. Each is the number of its state,
 * followed by the offsets that it has saved. */
typedef struct {
    size_t *begin, *end;
} path_list;

/* Either a state that is yet to be visited, or a saved offset that is to be put back. */
typedef struct {
    bool restores;
    uint32_t index;
    size_t offset;
} errand;

typedef struct {
    const hr_automaton *automaton;
    hr_string text;
    size_t saved_count;
    uint64_t round;    /* one for each offset */
    uint64_t *visited; /* for each state, the last round in which it was */
    errand *errands;
} search;

static bool is_word_byte(hr_string text, size_t offset) {
    uint8_t byte = offset < text.size ? (uint8_t)text.data[offset] : 0;
    return (uint8_t)((byte | 0x20) - 'a') < 26 || (uint8_t)(byte - '0') < 10 || byte == '_';
}

static bool holds(hr_regex_anchor anchor, hr_string text, size_t offset) {
    if (anchor == HR_TEXT_START || anchor == HR_LINE_START)
        return offset == 0 || (anchor == HR_LINE_START && text.data[offset - 1] == '\n');
    if (anchor == HR_TEXT_END || anchor == HR_LINE_END)
        return offset == text.size || (anchor == HR_LINE_END && text.data[offset] == '\n');
    bool is_edge = is_word_byte(text, offset - 1) != is_word_byte(text, offset);
    return is_edge == (anchor == HR_WORD_EDGE);
}

/* Adds every path that leads on from a state without taking a byte. Leaves `saved` as it was. */
static void spread(const search *s, uint32_t index, size_t offset, size_t *saved,
                   path_list *paths) {
    for (errand *top = s->errands;; index = top->index) {
        while (s->visited[index] != s->round) {
            s->visited[index] = s->round;
            state at = s->automaton->states.items[index];
            if (at.action == FORK) {
                *top++ = (errand){.index = at.value};
            } else if (at.action == SAVE_OFFSET && at.value < s->saved_count) {
                *top++ = (errand){true, at.value, saved[at.value]};
                saved[at.value] = offset;
            } else if (at.action == CHECK_ANCHOR && !holds(at.value, s->text, offset)) {
                break;
            } else if (at.action < FORK) {
                *paths->end++ = index;
                for (size_t i = 0; i < s->saved_count; i++)
                    *paths->end++ = saved[i];
                break;
            }
            index = at.next;
        }
        for (; top != s->errands && top[-1].restores; top--)
            saved[top[-1].index] = top[-1].offset;
        if (top == s->errands)
            return;
        top--;
    }
}

/* Whether the state takes the byte at `offset`. Then *index is where it leads. */
static bool take(const search *s, size_t offset, uint32_t *index) {
    state at = s->automaton->states.items[*index];
    const char *next = s->text.data + offset;
    if (!may_take(s->automaton, at, (uint8_t)*next))
        return false;
    if (at.action != TAKE_MEMBER || (uint8_t)*next < 0x80) {
        *index = at.next;
        return true;
    }
    const character_class *class = &s->automaton->classes.items[at.value];
    const char *end = s->text.data + s->text.size;
    int32_t code;
    size_t size = class->has_all_others ? hr_utf8_peek(next, end, &code)
                                        : hr_utf8_peek_exact(next, end, &code);
    *index -= 2 + MAX_TRAILING - (uint32_t)size;
    return size > 0 && (class->has_all_others || uset_contains(class->set, code));
}

/* Takes the paths past one byte. A path that is complete ends all those that are less preferred. */
static bool advance(search *s, size_t offset, path_list paths, path_list *next, hr_span *groups) {
    s->round++;
    next->end = next->begin;
    for (size_t *path = paths.begin; path != paths.end; path += 1 + s->saved_count) {
        uint32_t index = (uint32_t)path[0];
        if (s->automaton->states.items[index].action == ACCEPT) {
            memcpy(groups, path + 1, s->saved_count * sizeof *path);
            return true;
        }
        if (offset < s->text.size && take(s, offset, &index))
            spread(s, index, offset + 1, path + 1, next);
    }
    return false;
}

static hr_status begin_search(hr_automaton_run *run, hr_string text, search *s,
                              path_list lists[2]) {
    size_t state_count = run->automaton->states.count, saved_count = 2 * run->group_count;
    size_t list_size = state_count * (1 + saved_count);
    if (!run->scratch) {
        size_t bytes =
            state_count * (sizeof(uint64_t) + sizeof(errand)) + 2 * list_size * sizeof(size_t);
        HR_TRY(hr_block_new(run->context->memory, bytes, &run->scratch));
        memset(run->scratch->data, 0, state_count * sizeof(uint64_t));
    }
    *s = (search){run->automaton, text, saved_count, run->round + 1,
                  .visited = (void *)run->scratch->data};
    s->errands = (void *)(s->visited + state_count);
    size_t *paths = (void *)(s->errands + state_count);
    lists[0] = (path_list){paths, paths};
    lists[1] = (path_list){paths + list_size, paths + list_size};
    return HR_OK;
}

hr_status hr_automaton_find(hr_automaton_run *run, hr_string text, size_t from, hr_span *groups,
                            bool *found) {
    search s;
    path_list lists[2], *now = &lists[0], *next = &lists[1];
    HR_TRY(begin_search(run, text, &s, lists));
    const bool *may_begin = run->automaton->may_begin;
    size_t unset[2 * HR_REGEX_MAX_GROUPS] = {0};
    *found = false;
    for (size_t offset = from; offset <= text.size; offset++) {
        if (now->begin == now->end) {
            if (*found)
                break;
            while (offset > 0 && offset < text.size && !may_begin[(uint8_t)text.data[offset]])
                offset++;
            s.round++;
        }
        if (!*found)
            spread(&s, run->automaton->start, offset, unset, now);
        *found |= advance(&s, offset, *now, next, groups);
        run->round = s.round;
        run->work += 1 + (size_t)(now->end - now->begin);
        if (run->work > WORK_BETWEEN_CHECKS) {
            run->work = 0;
            HR_TRY(hr_run_check(run->context));
        }
        path_list *spent = now;
        now = next;
        next = spent;
    }
    return HR_OK;
}

void hr_automaton_run_clear(hr_automaton_run *run) {
    hr_block_unref(HR_MOVE(run->scratch));
}
