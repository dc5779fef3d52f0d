// Skills in DSH's own list: the bundled ones, whose texts are in `skills/`, and those that are stored in memory.

import { readFileSync } from 'node:fs'
import { folderAt } from './folder.js'

const SKILLS = [
  ['kenning-memory', true, 'Using memory · 使用记忆: how to search, correct and forget long-term memory.'],
  ['kenning-lessons', true, 'Lessons · 经验: look for earlier ones before hard work, and keep new ones after it.'],
  ['kenning-writing-skills', true, 'Writing skills · 编写技能: save a procedure as a skill, or change a saved one.'],
  ['kenning-init', false, 'Set up Kenning · 初始化 Kenning'],
  ['kenning-status', false, 'Kenning status · 查看记忆状态'],
]
const PROVIDER = 'kenning'
const RANK = 550 // A skill of the same name on disk wins.
const LIST_MS = 300
const LOAD_MS = 5000

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 */
export function registerSkills(ctx, server) {
  provideStored(ctx, server)
  for (const [name, modelInvocable, description] of SKILLS) {
    const content = readFileSync(new URL(`skills/${name}.md`, import.meta.url), 'utf8')
    ctx.skills.register({
      name,
      description,
      content,
      source: 'runtime',
      invocation: { modelInvocable, userInvocable: true },
    })
  }
}

/**
 * DSH caches a provider's list until it is told otherwise, so the list is fetched again for each prompt.
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 */
function provideStored(ctx, server) {
  /** @type {Map<string | undefined, any[]>} The last list for each working directory. */
  const known = new Map()
  /** @type {Map<string | undefined, Promise<object>>} */
  const bodies = new Map()
  let invalidate = () => {}

  /** @param {string | undefined} cwd */
  async function fetchList(cwd) {
    if (!bodies.has(cwd))
      bodies.set(
        cwd,
        folderAt(cwd).then((folder) => ({ folder })),
      )
    // Recall meets the same trouble, and reports it.
    const stored = await server.ask('skills', bodies.get(cwd), LIST_MS).catch(() => known.get(cwd) ?? [])
    const changed = known.has(cwd) && JSON.stringify(known.get(cwd)) !== JSON.stringify(stored)
    known.set(cwd, stored)
    if (changed) invalidate()
    return stored
  }

  const refresh = () => Promise.all([...known.keys()].map(fetchList))
  /** @param {any} skill */
  const entry = ({ name, description, for_model, for_user }) => ({
    name,
    description,
    invocation: { modelInvocable: for_model, userInvocable: for_user },
    source: 'memory',
    provider: PROVIDER,
  })

  ctx.skills.registerProvider((control) => {
    invalidate = control.invalidate
    return {
      name: PROVIDER,
      list: async ({ cwd }) =>
        (known.get(cwd) ?? (await fetchList(cwd))).map((one) => ({ ...entry(one), rank: RANK, locator: one.name })),
      async get({ name }) {
        const skill = await server.ask('skills/load', Promise.resolve({ name }), LOAD_MS)
        return skill ? { ...entry(skill), content: skill.content } : undefined
      },
    }
  })

  ctx.on(
    'agent/pre-step',
    async ({ messages }, next) => {
      if (messages.some((one) => one.source?.kind === 'user')) await refresh()
      return next()
    },
    { prepend: true },
  )
  ctx.on('tools/post-execute', async (call, _, next) => {
    if (call.name === 'memory_add_skill' || call.name === 'memory_forget') await refresh()
    return next()
  })
}
