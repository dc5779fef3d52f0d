// What a folder's project is offered: the skills that are stored in memory, and the user's choice of skills and servers.
// One request for each prompt fetches both.

import { createHash, randomUUID } from 'node:crypto'
import { mkdirSync, renameSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { folderAt } from './folder.js'
import { deadline, readJson, within } from './server.js'

const FIRST_MS = 1000 // With nothing to go on yet, a step waits longer.
const AGAIN_MS = 300
const LATE_MS = 20_000

/** @typedef {{only: boolean, names: string[]}} Rule The names are all that is allowed, or all that is denied. */
/** @typedef {{skills: any[], choices: {skills?: Rule, servers?: Rule}, turn?: number}} Offer */

export class Offers {
  /** @type {Map<string | undefined, Offer>} */
  #known = new Map()
  /** @type {Map<string | undefined, Promise<import('./folder.js').Folder | null>>} */
  #folders = new Map()
  #server
  #asked = 0
  onNewSkills = () => {}

  /**
   * @param {any} ctx
   * @param {import('./server.js').Server} server
   */
  constructor(ctx, server) {
    this.#server = server
    ctx.on('tools/post-execute', async (call, _, next) => {
      if (call.name === 'memory_add_skill' || call.name === 'memory_forget')
        await this.refresh(call.agent?.session.header.cwd)
      return next()
    })
  }

  /**
   * @param {string | undefined} cwd
   * @returns {Promise<Offer>} never rejects
   */
  async at(cwd) {
    return this.#known.get(cwd) ?? this.refresh(cwd)
  }

  /**
   * @param {string | undefined} cwd
   * @returns {Promise<Offer>} never rejects
   */
  async refresh(cwd) {
    if (!this.#folders.has(cwd)) this.#folders.set(cwd, folderAt(cwd))
    const [folder, turn] = [await this.#folders.get(cwd), ++this.#asked]
    const file = this.#copyFor(folder)
    // The request outlives the wait for it, so a late answer holds from the next step on.
    const answered = this.#server.ask('choices', Promise.resolve({ folder }), LATE_MS).then((answer) => {
      if (turn < this.#known.get(cwd)?.turn) return
      if (!isDeepStrictEqual(answer.choices, readJson(file) ?? {})) keep(file, answer.choices)
      this.#hold(cwd, { ...answer, turn })
    })
    await within(answered, deadline(this.#known.has(cwd) ? AGAIN_MS : FIRST_MS))
      .catch(() => within(answered, deadline(this.#server.allowance(0)))) // It has had to be started.
      .catch(() => {
        // Recall meets the same trouble, and reports it.
        const before = this.#known.get(cwd) ?? { skills: [], choices: {} }
        this.#hold(cwd, { ...before, choices: readJson(file) ?? before.choices })
      })
    return this.#known.get(cwd)
  }

  /**
   * @param {string | undefined} cwd
   * @param {Offer} offer
   */
  #hold(cwd, offer) {
    const before = this.#known.get(cwd)
    this.#known.set(cwd, offer)
    if (before && !isDeepStrictEqual(before.skills, offer.skills)) this.onNewSkills()
  }

  /**
   * Where the last known choices are. `kenning/hosts/borrow/project.py` writes the same file.
   * @param {import('./folder.js').Folder | null} folder
   * @returns {string}
   */
  #copyFor(folder) {
    const place = folder?.git_dir && folder.top !== folder.home ? folder.git_dir : (folder?.path ?? '')
    return join(this.#server.home, 'choices', `${createHash('sha256').update(place).digest('hex')}.json`)
  }
}

/**
 * @param {string} file
 * @param {object} choices
 */
function keep(file, choices) {
  try {
    const draft = `${file}.${randomUUID()}`
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
    writeFileSync(draft, JSON.stringify(choices))
    renameSync(draft, file)
  } catch {
    // This process still has them.
  }
}
