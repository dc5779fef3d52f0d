// The bundled skills. Their texts are in `skills/`.

import { readFileSync } from 'node:fs'

const SKILLS = [
  ['kenning-memory', true, 'Using memory · 使用记忆: how to search, correct and forget long-term memory.'],
  ['kenning-init', false, 'Set up Kenning · 初始化 Kenning'],
  ['kenning-status', false, 'Kenning status · 查看记忆状态'],
]

/** @param {any} ctx */
export function registerSkills(ctx) {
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
