// A viking:// address is not a file. Point a model that takes it for one at the right tool.

import { message } from './messages.js'

/** For each file tool: the arguments that hold a path, and the tool to use instead. */
const FILE_TOOLS = new Map([
  ['read', [['file_path'], 'memory_read']],
  ['read_image', [['file_path'], 'memory_read']],
  ['write', [['file_path'], 'memory_remember']],
  ['edit', [['file_path'], 'memory_remember']],
  ['str_replace_editor', [['path'], 'memory_read or memory_remember']],
  ['glob', [['path', 'pattern'], 'memory_browse']],
  ['grep', [['path'], 'memory_search']],
  ['working_directory', [['cd'], 'memory_browse']],
])
const WRITERS = ['write', 'edit', 'str_replace_editor']
const SKILL_FOLDER = /^\s*viking:\/+(?:~|agent|user\/[^/]+)\/skills(?:\/|$)/i
const SHELLS = ['bash', 'pwsh']
const NOTE =
  'A viking:// address is in memory, not on disk, so a shell cannot open it. Use memory_read or memory_browse for that.'

/** @param {any} ctx */
export function guard(ctx) {
  ctx.on('tools/pre-execute', async (call, next) => {
    const [paths, instead] = FILE_TOOLS.get(call.name) ?? [[]]
    const aimed = paths
      .map((name) => call.arguments?.[name])
      .find((path) => typeof path === 'string' && /^\s*viking:\//i.test(path))
    if (!aimed) return next()
    const writesSkill = WRITERS.includes(call.name) && call.arguments.command !== 'view' && SKILL_FOLDER.test(aimed)
    const tool = writesSkill ? 'memory_add_skill' : instead
    return { kind: 'deny', reason: `A viking:// address is in memory, not on disk. Use ${tool}.` }
  })

  ctx.on('tools/post-execute', async (call, _, next) => {
    const decision = await next()
    const command = SHELLS.includes(call.name) && call.arguments?.command
    if (typeof command !== 'string' || !/viking:\/\//i.test(command)) return decision
    const note = message(NOTE, 'note', 'viking:// is not a file')
    return { ...decision, additionalContexts: [...(decision.additionalContexts ?? []), note] }
  })
}
