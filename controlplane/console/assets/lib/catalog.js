// The fleet's streams, columns, services and hosts, merged over builds.
import { kindName } from './format.js';
import { quotePath } from './sqltext.js';

const maxDepth = 4;
const maxColumns = 2000;

const descriptions = new Map([
  ['grpc.server', 'gRPC calls that a service answered'],
  ['grpc.client', 'gRPC calls that a service made'],
  ['http.server', 'HTTP requests that a service answered'],
  ['http.client', 'HTTP requests that a service made'],
  ['log', 'Log lines, at every level'],
  ['events', 'Events that were published'],
]);

function typeName(type, structs) {
  if (type?.kind === 'KIND_LIST' || type?.kind === 'KIND_MAP') return `${kindName(type.kind)} of ${typeName(type.element, structs)}`;
  return kindName(type?.kind);
}

/** Adds fields, and the fields inside them, to columns: a map by path. */
function flatten(columns, fields, structs, parent = { steps: [], inList: false }) {
  for (const field of fields ?? []) {
    if (columns.size >= maxColumns) return;
    let inner = field.type;
    while (inner?.kind === 'KIND_LIST') inner = inner.element;
    const steps = [...parent.steps, field.name];
    const column = {
      path: quotePath(steps), steps, kind: field.type?.kind, type: typeName(field.type, structs),
      doc: field.doc ?? '', secret: Boolean(field.secret), inList: parent.inList || inner !== field.type,
    };
    const known = columns.get(column.path);
    if (!known) columns.set(column.path, column);
    else if (!known.type.split(' or ').includes(column.type)) known.type += ` or ${column.type}`;
    if (inner?.kind === 'KIND_STRUCT' && !field.secret && steps.length < maxDepth) {
      flatten(columns, structs[inner.structIndex ?? 0]?.fields, structs, column);
    }
  }
}

function mergeStream(name, builds, common) {
  const own = new Map();
  const methods = new Map();
  for (const { schema } of builds) {
    flatten(own, schema.columns, schema.structs ?? []);
    for (const { method, columns } of schema.variants ?? []) {
      if (!methods.has(method)) methods.set(method, new Map());
      flatten(methods.get(method), columns, schema.structs ?? []);
    }
  }
  return {
    name, common,
    description: descriptions.get(name) ?? "A service's own events",
    error: builds.every(({ schema }) => schema.error) ? builds[0].schema.error : '',
    services: [...new Set(builds.flatMap((build) => build.services ?? []))].sort(),
    hosts: builds.reduce((sum, build) => sum + (build.hosts ?? 0), 0),
    columns: [...own.values()],
    methods: new Map([...methods].sort(([a], [b]) => a.localeCompare(b)).map(([method, columns]) => [method, [...columns.values()]])),
  };
}

export function buildCatalog(streams, hosts, session) {
  const labels = [...new Set(hosts.flatMap((host) => Object.keys(host.info.labels ?? {})))].sort();
  const common = new Map();
  flatten(common, session.commonColumns, []);
  flatten(common, labels.map((name) => ({ name, type: { kind: 'KIND_STRING' }, doc: 'A label of the host' })), [], { steps: ['_labels'], inList: false });
  const rank = (name) => (descriptions.has(name) ? [...descriptions.keys()].indexOf(name) : descriptions.size);
  return {
    functions: session.functions ?? [],
    streams: [...Map.groupBy(streams, (each) => each.schema.name)]
      .map(([name, builds]) => mergeStream(name, builds, [...common.values()]))
      .sort((a, b) => rank(a.name) - rank(b.name)),
    services: Map.groupBy(hosts, (host) => host.info.service ?? ''),
    hosts,
  };
}

export const findStream = (catalog, name) => catalog?.streams.find((stream) => stream.name.toLowerCase() === name.toLowerCase());

/** Every column that a query can name, with those of the methods given, or else of all methods. */
export function columnsOf(stream, methods = [...stream.methods.keys()]) {
  const ofMethods = methods.flatMap((method) => stream.methods.get(method) ?? []).sort((a, b) => a.path.localeCompare(b.path));
  const all = [...stream.columns, ...ofMethods, ...stream.common];
  return [...new Map(all.map((column) => [column.path, column])).values()].filter((column) => !column.secret);
}
