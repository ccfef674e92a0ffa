// @ts-check
// What a shop's page imports. The service serves this file as /seckill.js, and the others under /seckill/.
import { SeckillBuy } from "./seckill/element.js";

export { Client, Problem } from "./seckill/client.js";
export { Sale } from "./seckill/sale.js";
export { WORDS } from "./seckill/words.js";
export { SeckillBuy };

/** @typedef {import("./seckill/client.js").Product} Product */
/** @typedef {import("./seckill/client.js").Order} Order */
/** @typedef {import("./seckill/words.js").Words} Words */

// A page may load this module twice, under two addresses.
if (!customElements.get("seckill-buy")) customElements.define("seckill-buy", SeckillBuy);
