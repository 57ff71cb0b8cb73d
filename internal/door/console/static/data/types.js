// What differs between the types of key.
//
// An element is { name, value, score, position }, with the parts that its type has. A type gives:
//   parts    the titles of those that a person types
//   read     element => the command whose reply is its value or score
//   add      (element, ttl) => commands, with the TTL in milliseconds or null
//   update   element => commands, which keep every TTL
//   remove   (element, length) => commands
//   expire   (element, ttl) => commands, if elements have TTLs of their own
//   has      element => a test that it is still there, if it can be told from the others
//   intact   element => a test that it has not changed, if that is finer than the key's version

const lifetime = (ttl) => (ttl === null ? [] : ['PX', ttl]);

function expiry(prefix, word) {
  return ({ name }, ttl) => [ttl === null ? [`${prefix}PERSIST`, word, 1, name] : [`${prefix}PEXPIRE`, ttl, word, 1, name]];
}

const expireMember = expiry('S', 'MEMBERS');
const hasMember = ({ name }) => ({ hasMember: btoa(name) });

// No command removes by position, so the middle of a list gets a mark that is then removed.
function removeAt({ position }, length) {
  const mark = String.fromCharCode(...crypto.getRandomValues(new Uint8Array(16)));
  if (Number(position) === 0) return [['LPOP']];
  if (Number(position) === length - 1) return [['RPOP']];
  return [['LSET', position, mark], ['LREM', position < length / 2 ? 1 : -1, mark]];
}

export const types = {
  atom: {
    title: 'Atom', noun: 'value', parts: { value: 'Value' },
    read: () => ['GET'],
    add: ({ value }) => [['SET', value]],
    // STRLEN fails the transaction if the key has become another type, which SET would replace.
    update: ({ value }) => [['STRLEN'], ['SET', value, 'KEEPTTL']],
    has: () => ({ exists: true }),
  },
  dict: {
    title: 'Dict', noun: 'field', parts: { name: 'Field', value: 'Value' }, spreadAs: 'HASH',
    read: ({ name }) => ['HGET', name],
    add: ({ name, value }, ttl) => [['HSETEX', ...lifetime(ttl), 'FIELDS', 1, name, value]],
    update: ({ name, value }) => [['HSETEX', 'KEEPTTL', 'FIELDS', 1, name, value]],
    remove: ({ name }) => [['HDEL', name]],
    expire: expiry('H', 'FIELDS'),
    has: ({ name }) => ({ hasField: btoa(name) }),
    intact: ({ name, value, valueBytes }) => value.length === valueBytes && { field: { name: btoa(name), value: btoa(value) } },
  },
  set: {
    title: 'Set', noun: 'member', parts: { name: 'Member' }, spreadAs: 'SET',
    add: (member, ttl) => [['SADD', member.name], ...expireMember(member, ttl)],
    remove: ({ name }) => [['SREM', name]],
    expire: expireMember,
    has: hasMember,
    intact: hasMember,
  },
  list: {
    title: 'List', noun: 'value', parts: { value: 'Value' }, ordered: true,
    read: ({ position }) => ['LINDEX', position],
    add: ({ value, atFront }) => [[atFront ? 'LPUSH' : 'RPUSH', value]],
    update: ({ position, value }) => [['LSET', position, value]],
    remove: removeAt,
  },
  'sorted-set': {
    title: 'Sorted set', noun: 'member', parts: { name: 'Member', score: 'Score' }, ordered: true,
    read: ({ name }) => ['ZSCORE', name],
    add: ({ name, score }) => [['ZADD', score, name]],
    update: ({ name, score }) => [['ZADD', score, name]],
    remove: ({ name }) => [['ZREM', name]],
    has: ({ name }) => ({ hasScore: btoa(name) }),
  },
};

export const typeChoices = Object.entries(types).map(([name, { title }]) => [name, title]);
