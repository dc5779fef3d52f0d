// Skills in DSH's own list: the bundled ones, whose texts are in `skills/`, and those that are stored in memory.

import { readFileSync } from 'node:fs'

const SKILLS = [
  ['kenning-memory', true, 'Using memory · 使用记忆: how to search, correct and forget long-term memory.'],
  ['kenning-lessons', true, 'Lessons · 经验: look for earlier ones before hard work, and keep new ones after it.'],
  ['kenning-writing-skills', true, 'Writing skills · 编写技能: save a procedure as a skill, or change a saved one.'],
  ['kenning-init', false, 'Set up Kenning · 初始化 Kenning'],
  ['kenning-status', false, 'Kenning status · 查看记忆状态'],
]
const PROVIDER = 'kenning'
const RANK = 550 // A skill of the same name on disk wins.
const LOAD_MS = 5000

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 * @param {import('./offers.js').Offers} offers
 */
export function registerSkills(ctx, server, offers) {
  provideStored(ctx, server, offers)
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
 * DSH caches a provider's list until it is told otherwise, which `offers` does when the list changes.
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 * @param {import('./offers.js').Offers} offers
 */
function provideStored(ctx, server, offers) {
  /** @param {any} skill */
  const entry = ({ name, description, for_model, for_user }) => ({
    name,
    description,
    invocation: { modelInvocable: for_model, userInvocable: for_user },
    source: 'memory',
    provider: PROVIDER,
  })

  ctx.skills.registerProvider((control) => {
    offers.onNewSkills = control.invalidate
    return {
      name: PROVIDER,
      list: async ({ cwd, scope }) => {
        const { skills } = await offers.at(scope?.session?.header.cwd ?? cwd)
        return skills.map((one) => ({ ...entry(one), rank: RANK, locator: one.name }))
      },
      async get({ name }) {
        const skill = await server.ask('skills/load', Promise.resolve({ name }), LOAD_MS)
        return skill ? { ...entry(skill), content: skill.content } : undefined
      },
    }
  })
}
