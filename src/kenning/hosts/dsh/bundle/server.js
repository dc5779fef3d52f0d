// Find this home's server, or start it, and call it.

import { execFile, spawn } from 'node:child_process'
import { createHmac, randomUUID } from 'node:crypto'
import { readFileSync } from 'node:fs'
import http from 'node:http'
import https from 'node:https'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { folderOf } from './folder.js'

const LAUNCH_MS = 5000
const RELAUNCH_GAP_MS = 30_000
const TICKS = 20
const ANSWER_MS = 500 // Kept back from the deadline for the answer itself.

/** The server refused the request, and said why. */
export class Refusal extends Error {}

/** @type {(error: Error) => string} */
export const unavailable = (error) => `Memory is unavailable: ${error.message.replace(/\.$/, '')}.`

/**
 * @param {string | URL} path
 * @returns {any} undefined if the file is missing or damaged
 */
export function readJson(path) {
  try {
    return JSON.parse(readFileSync(path, 'utf8'))
  } catch {
    return undefined
  }
}

/**
 * A deadline for an answer. It passes in ticks, and a stretch in which DSH's thread was too busy to listen counts as
 * one: at a conversation's first step that can be most of a second.
 * @param {number} ms
 * @returns {AbortSignal}
 */
export function deadline(ms) {
  const controller = new AbortController()
  const tick = (left) => (left ? setTimeout(tick, ms / TICKS, left - 1).unref() : controller.abort())
  tick(TICKS)
  return controller.signal
}

/**
 * Settle as `work` does, or fail when the signal fires.
 * @template T
 * @param {Promise<T>} work
 * @param {AbortSignal} signal
 * @returns {Promise<T>}
 */
export function within(work, signal) {
  return new Promise((resolve, reject) => {
    const giveUp = () => reject(new Error('its server did not answer in time'))
    if (signal.aborted) giveUp()
    signal.addEventListener('abort', giveUp, { once: true })
    work.then(resolve, reject)
  })
}

/**
 * @param {string} said by the `kenning` command, on standard error
 * @returns {string}
 */
function lastLine(said) {
  return said
    .trim()
    .split('\n')
    .pop()
    .replace(/^kenning: /, '')
    .replace(/\.$/, '')
}

export class Server {
  /** @type {{command?: string[], home?: string}} Written by `kenning setup`; absent after `dsh plugin add`. */
  #install = readJson(new URL('install.json', import.meta.url)) ?? {}
  #remote = process.env.KENNING_URL?.trim().replace(/\/+$/, '')
  // Not `fetch`, and not the global agent: DSH may route those through the user's proxy.
  #agent = new http.Agent({ keepAlive: true, timeout: 30_000 })
  /** @type {Promise<void> | undefined} */
  #launching
  /** @type {{at: number, error: Error} | undefined} */
  #failedLaunch

  home = resolve((process.env.KENNING_HOME || this.#install.home || '~/.kenning').replace(/^~(?=$|[\\/])/, homedir()))

  /** Start the server while the user is still typing. */
  warmUp() {
    this.start().catch(() => {}) // The first call meets the same trouble, and reports it.
  }

  /** Unless it is running. */
  async start() {
    if (!(await this.#find(AbortSignal.timeout(LAUNCH_MS)))) await this.#launch()
  }

  /**
   * Pass a request on with the key, only if the server is already running.
   * @param {string} path
   * @param {http.RequestOptions} options
   * @param {import('node:stream').Readable} body
   * @returns {Promise<http.IncomingMessage>}
   */
  async forward(path, options, body) {
    const found = await this.#find(AbortSignal.timeout(LAUNCH_MS))
    if (!found) throw new Error('its server is not running')
    const headers = { ...options.headers, ...(found.key && { authorization: `Bearer ${found.key}` }) }
    return this.#open(found.url + path, { ...options, headers }, body)
  }

  /**
   * @param {number} limit ms
   * @returns {number} the same, or five seconds for a server that is starting
   */
  allowance(limit) {
    const starting = this.#launching || Date.now() - (this.#record()?.started ?? 0) < LAUNCH_MS
    return starting ? Math.max(limit, LAUNCH_MS) : limit
  }

  /**
   * Call one of Kenning's own routes, starting the server if need be.
   * @param {string} route
   * @param {Promise<object>} body
   * @param {number} limit ms; a server that is starting gets five seconds
   * @returns {Promise<any>}
   */
  async ask(route, body, limit) {
    const began = Date.now()
    let allowed = this.allowance(limit)
    let signal = deadline(allowed)
    let found = await within(this.#find(signal), signal)
    if (!found) {
      allowed = Math.max(limit, LAUNCH_MS)
      signal = deadline(Math.max(allowed - (Date.now() - began), 0))
      found = await within(
        this.#launch().then(() => this.#find(signal)),
        signal,
      )
    }
    if (!found) throw new Error('its server stopped just after it started')
    const fields = await within(body, signal)
    const patience = Math.min(Math.max(allowed - (Date.now() - began) - ANSWER_MS, 0), LAUNCH_MS) / 1000
    return within(this.#post(found, route, { ...fields, patience }, signal), signal)
  }

  /**
   * The same, about a conversation's folder.
   * @param {any} session
   * @param {string} route
   * @param {object} fields
   * @param {number} limit
   */
  askIn(session, route, fields, limit) {
    const body = folderOf(session).then((folder) => ({ folder, ...fields }))
    return this.ask(route, body, limit)
  }

  /**
   * Call a route only if the server is already running.
   * @param {string} route
   * @param {object} body
   * @param {AbortSignal} signal
   */
  async tell(route, body, signal) {
    const found = await this.#find(signal)
    if (!found) throw new Error('its server is not running')
    return this.#post(found, route, body, signal)
  }

  /**
   * Run the `kenning` command, which needs no server.
   * @param {string[]} words
   * @param {number} limit ms
   * @returns {Promise<string>} what it printed
   */
  command(words, limit) {
    const [program, all, options] = this.#invocation(words)
    return new Promise((resolve, reject) => {
      execFile(program, all, { ...options, timeout: limit }, (error, printed, said) =>
        error
          ? reject(new Error(lastLine(said) || 'the kenning command is missing, or did not answer'))
          : resolve(printed),
      )
    })
  }

  /**
   * @param {string[]} words
   * @returns {[string, string[], object]}
   */
  #invocation(words) {
    const [program, ...first] = this.#install.command ?? ['kenning']
    const env = { ...process.env, KENNING_HOME: this.home, PYTHONIOENCODING: 'utf-8' }
    return [program, [...first, ...words], { env, cwd: homedir(), windowsHide: true }]
  }

  /** @returns {{port: number, started: number} | undefined} */
  #record() {
    return readJson(join(this.home, 'server.json'))
  }

  /**
   * The listener must prove that it holds this home's key before it is sent the key, or anything else.
   * @param {AbortSignal} signal
   * @returns {Promise<{url: string, key: string} | undefined>}
   */
  async #find(signal) {
    if (this.#remote) return { url: this.#remote, key: process.env.KENNING_API_KEY?.trim() ?? '' }
    try {
      const { port } = this.#record()
      const url = `http://127.0.0.1:${Number(port)}`
      const challenge = randomUUID()
      const health = await this.#request(`${url}/health?challenge=${challenge}`, { signal })
      const key = readFileSync(join(this.home, 'key'), 'utf8').trim()
      return health.proof === createHmac('sha256', key).update(`${port}:${challenge}`).digest('hex')
        ? { url, key }
        : undefined
    } catch {
      if (signal.aborted) throw new Error('its server did not answer in time')
      return undefined
    }
  }

  /** @returns {Promise<void>} */
  #launch() {
    if (Date.now() - (this.#failedLaunch?.at ?? 0) < RELAUNCH_GAP_MS) return Promise.reject(this.#failedLaunch.error)
    this.#launching ??= new Promise((resolve, reject) => {
      const [program, words, options] = this.#invocation(['start'])
      const detached = process.platform !== 'win32'
      const child = spawn(program, words, { ...options, detached, stdio: ['ignore', 'ignore', 'pipe'] })
      let said = ''
      child.stderr.setEncoding('utf8').on('data', (text) => (said += text))
      child.on('error', () =>
        reject(new Error('the kenning command was not found; /kenning-init explains how to install it')),
      )
      child.on('close', (code) => {
        code === 0 ? resolve() : reject(new Error(lastLine(said) || 'its server could not start'))
      })
      child.unref()
      child.stderr.unref()
    })
      .catch((error) => {
        this.#failedLaunch = { at: Date.now(), error }
        throw error
      })
      .finally(() => (this.#launching = undefined))
    return this.#launching
  }

  /**
   * @param {{url: string, key: string}} found
   * @param {string} route
   * @param {object} body
   * @param {AbortSignal} signal
   * @returns {Promise<any>}
   */
  async #post({ url, key }, route, body, signal) {
    const headers = { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }) }
    const answer = await this.#request(
      `${url}/api/v1/kenning/${route}`,
      { method: 'POST', headers, signal },
      JSON.stringify(body),
    )
    if (answer.status === 'ok') return answer.result
    const { code, message = 'its server gave an unknown answer' } = answer.error ?? {}
    throw new (['INVALID_ARGUMENT', 'INVALID_URI', 'NOT_FOUND', 'PERMISSION_DENIED'].includes(code) ? Refusal : Error)(
      message,
    )
  }

  /**
   * @param {string} url
   * @param {http.RequestOptions} options
   * @param {string} [body]
   * @returns {Promise<any>}
   */
  async #request(url, options, body) {
    const response = await this.#open(url, options, body)
    return JSON.parse(Buffer.concat(await response.toArray()).toString('utf8'))
  }

  /**
   * @param {string} url
   * @param {http.RequestOptions} options
   * @param {string | import('node:stream').Readable} [body]
   * @returns {Promise<http.IncomingMessage>}
   */
  #open(url, options, body) {
    const secure = url.startsWith('https:')
    return new Promise((resolve, reject) => {
      const request = (secure ? https : http).request(
        url,
        { ...options, agent: secure ? undefined : this.#agent },
        resolve,
      )
      request.on('error', reject)
      body?.pipe ? body.pipe(request) : request.end(body)
    })
  }
}
